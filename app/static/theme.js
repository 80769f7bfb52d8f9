// A classic script, so that a chosen theme applies before the first paint.
try {
  document.documentElement.dataset.theme = JSON.parse(localStorage.getItem("decisionlab.theme") ?? '""');
} catch {
  // Storage is blocked: the system's theme applies.
}
