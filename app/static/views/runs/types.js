/** This view's own types. The report's are generated, in `lib/server-types.js`. */

/** @typedef {import("../../lib/server-types.js").Report & {job?: import("../../lib/types.js").Job | null}} Report */
/** @typedef {{model: string} & Record<string, string | number | boolean>} Filter which answers, as the cases route takes it */
/** @typedef {((title: string, filter: Filter) => void) | undefined} OpenCases undefined where there is no lab to ask */

export {};
