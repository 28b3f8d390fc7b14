// Defers form submissions that occur before hydration, and replays them afterwards.
{
  /** @type {Map<HTMLFormElement, HTMLElement | null>} */
  const deferredSubmits = new Map();
  /** @param {SubmitEvent} event */
  const deferSubmit = (event) => {
    event.preventDefault();
    event.submitter?.setAttribute("aria-busy", "true");
    deferredSubmits.set(/** @type {HTMLFormElement} */ (event.target), event.submitter);
  };
  addEventListener("submit", deferSubmit, true);
  addEventListener("taskwatch:hydrated", () => {
    // A posted message is handled after the effects that hydration scheduled.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      removeEventListener("submit", deferSubmit, true);
      for (const [form, button] of deferredSubmits) {
        button?.removeAttribute("aria-busy");
        form.requestSubmit(button);
      }
    };
    port2.postMessage(null);
  });
}
