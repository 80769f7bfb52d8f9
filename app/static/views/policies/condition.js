/** A policy's condition, as a badge. */

import { badge } from "../../ui/feedback.js";

/** @import { PolicyHealth } from "../../lib/server-types.js" */

/** @type {Record<PolicyHealth["condition"], Parameters<typeof badge>>} */
const CONDITIONS = {
  acting: ["Acting", "good"],
  shifted: ["Acting, on shifted traffic", "warning"],
  stopped: ["Stopped by its alarm", "error"],
  withdrawn: ["Withdrawn", "error"],
  unusable: ["Cannot act", "error"],
  damaged: ["Damaged", "error"],
};

/** @param {PolicyHealth} health */
export const conditionBadge = ({ condition }) => badge(...CONDITIONS[condition]);
