/** On a Space, the Hub's frame around the page lends headers that charge GPU time to the visitor's own quota. */

const HUB = "https://huggingface.co";
const OFFER = "supports-zerogpu-headers";
let offered = false;

if (window.parent !== window && location.hostname.endsWith(".hf.space")) {
  addEventListener("message", ({ data, origin, source }) => {
    offered ||= data === OFFER && origin === HUB && source === window.parent;
  });
  window.parent.postMessage(OFFER, HUB);
}

/** @returns {Promise<Record<string, string>>} */
export async function zeroGpuHeaders() {
  if (!offered) return {};
  const { port1, port2 } = new MessageChannel();
  const reply = new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, 3000);
  });
  window.parent.postMessage("zerogpu-headers", HUB, [port2]);
  return (await reply.finally(() => port1.close())) ?? {};
}
