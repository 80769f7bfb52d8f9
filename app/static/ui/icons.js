/** Line icons on a 16-pixel grid. They are decoration: the text beside one, or a label, carries its meaning. */

import { svg } from "../lib/dom.js";

const RING = "M1.75 8a6.25 6.25 0 1 0 12.5 0a6.25 6.25 0 1 0-12.5 0";

const PATHS = {
  check: "M3 8.5 6.5 12 13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  up: "M8 13V3M4 7l4-4 4 4",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  play: "M4.5 2.8v10.4L13 8Z",
  pause: "M5.5 3v10M10.5 3v10",
  retry: "M13.2 9.5A5.4 5.4 0 1 1 12.4 4.8M13 1.8v3.5H9.5",
  upload: "M8 10.5V2.5M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 10.5v3h11v-3",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  copy: "M5.5 5.5h8v8h-8ZM10.5 3V2.5h-8v8H3",
  link: "M6.5 9.5l3-3M7 4.5l1.2-1.2a3.2 3.2 0 0 1 4.5 4.5L11.5 9M9 11.5l-1.2 1.2a3.2 3.2 0 0 1-4.5-4.5L4.5 7",
  info: `${RING}M8 7.5V11M8 5.1v.1`,
  warning: "M8 2 14.5 13.5h-13ZM8 6.5v3M8 11.5v.1",
  error: `${RING}M8 4.8v3.7M8 10.9v.1`,
  good: `${RING}M5.3 8.3l1.9 1.9 3.5-4`,
  globe: `${RING}M1.75 8h12.5M8 1.75c-3.3 3.3-3.3 9.2 0 12.5 3.3-3.3 3.3-9.2 0-12.5`,
  theme: `${RING}M8 1.75v12.5M8 6.5l3.3-3.3M8 10l5.2-5.2M8 13.5l6-6`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
