// A button with `data-copy` copies the text of the elements that it selects.
"use strict";

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => {
    const elements = [...document.querySelectorAll(button.dataset.copy)];
    const text = elements.map((element) => element.innerText.trim()).join("\n\n");
    // navigator.clipboard is missing over plain HTTP and refused in a frame, which is how Airflow shows a page.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    getSelection().selectAllChildren(elements.at(-1));
    const copied = document.execCommand("copy");
    getSelection().removeAllRanges();
    document.removeEventListener("copy", fill);
    const status = button.parentElement.querySelector("[role=status]");
    status.textContent = copied ? "Copied." : "The browser refused. Select the text and copy it.";
    setTimeout(() => (status.textContent = ""), 4000);
  });
}
