// Airflow shows the reports in a frame, and leaves the frame where it is when their menu entry is chosen again.
addEventListener("pageshow", () => {
  const left = new AbortController();
  addEventListener("pagehide", () => left.abort());
  const toList = (event) => {
    const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
    if (elsewhere || !event.target.closest('a[href$="/plugin/lossprint"]')) return;
    location.replace(document.getElementById("home").href);
  };
  frameElement?.ownerDocument.addEventListener("click", toList, { signal: left.signal });
});
