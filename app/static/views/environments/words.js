/** How this view writes names and rewards. */

import { number } from "../../lib/format.js";

/** "base_model" as "Base model". @param {string} name */
export const spoken = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @param {number} value */
export const signed = (value, digits = 2) => `${value >= 0.5 * 10 ** -digits ? "+" : ""}${number(value, digits)}`;
