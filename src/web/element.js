// Defines <taskwatch-task>. The server prepends the definition of SETTINGS.

/**
 * @typedef {{ set_token(token: string): void, free(): void }} Mounted
 * @typedef {{ MountedTask: new (parent: HTMLElement, settings: string, token: string, emit: (name: string, json: string) => void) => Mounted }} Instance
 */

const base = new URL(import.meta.url).origin;
const assetsUrl = base + SETTINGS.assets;
/** @type {Promise<WebAssembly.Module> | undefined} */
let compiledModule;
/** Instances that no element is using. @type {Instance[]} */
const idleInstances = [];
let instanceCount = 0;
const SETUP_TIMEOUT_MILLIS = 3000;
const MAX_RETRY_DELAY_MILLIS = 15_000;

const createStylesheetLink = () =>
  Object.assign(document.createElement("link"), { rel: "stylesheet", href: `${base}/taskwatch.css` });
/** Defines the default CSS variables on the document's root, so that any ancestor can override them. */
const defaultStyles = createStylesheetLink();

/** Creates a new instance of the wasm module, which is compiled only once. @returns {Promise<Instance>} */
async function instantiate() {
  compiledModule ??= WebAssembly.compileStreaming(fetch(`${assetsUrl}/taskwatch_bg.wasm`));
  // A unique fragment creates a separate module instance from the same cached file.
  const loading = Promise.all([import(`${assetsUrl}/taskwatch.js#${instanceCount++}`), compiledModule]);
  // A failed download must not be cached.
  loading.catch(() => (compiledModule = undefined));
  const [glue, module_or_path] = await loading;
  await glue.default({ module_or_path });
  return glue;
}

class TaskwatchTask extends HTMLElement {
  static observedAttributes = ["project-id", "task-id", "token", "token-url", "strings"];
  #root = this.attachShadow({ mode: "open" });
  #parent = document.createElement("div");
  /** @type {{ instance: Instance, task: Mounted, settings: string } | undefined} */
  #mounted;
  /** Serializes updates, and keeps them out of events that the wasm is dispatching. @type {Promise<unknown>} */
  #queue = Promise.resolve();
  /** The ids and `token-url` that the token was requested for. @type {string | undefined} */
  #scope;
  /** @type {string | undefined} */
  #scopeBeingFetched;
  #retryCount = 0;

  constructor() {
    super();
    this.#root.append(createStylesheetLink(), this.#parent);
    // The browser does not search a shadow root for a link's fragment, such as a footnote's.
    this.#root.addEventListener("click", (event) => {
      const fragment = /** @type {Element} */ (event.target).closest('a[href^="#"]')?.getAttribute("href");
      if (!fragment) return;
      event.preventDefault();
      const target = [...this.#root.querySelectorAll("[id]")].find(({ id }) => `#${encodeURI(id)}` === fragment);
      target?.scrollIntoView({ block: "center" });
    });
  }

  get token() {
    return this.getAttribute("token") ?? "";
  }

  set token(token) {
    this.setAttribute("token", token ?? "");
  }

  connectedCallback() {
    if (!defaultStyles.isConnected) document.head.prepend(defaultStyles);
    if (!this.token) this.#scope = undefined;
    this.#scheduleUpdate();
    // Attributes may be set shortly after insertion, so missing ones are reported only after a timeout.
    setTimeout(() => {
      const hasValue = (/** @type {string} */ name) => this.getAttribute(name);
      const hasTokenSource = hasValue("token") || hasValue("token-url");
      if (this.isConnected && !(hasValue("project-id") && hasValue("task-id") && hasTokenSource))
        this.#reportError(new Error("<taskwatch-task> needs project-id, task-id, and token-url or token."));
    }, SETUP_TIMEOUT_MILLIS);
  }

  disconnectedCallback() {
    this.#scheduleUpdate();
  }

  attributeChangedCallback() {
    this.#scheduleUpdate();
  }

  #scheduleUpdate() {
    this.#queue = this.#queue.then(() => this.#update()).catch((error) => this.#reportError(error));
  }

  /** Mounts, remounts or unmounts the task to match the attributes. */
  async #update() {
    const [project_id, task_id, url] = this.#readTarget();
    const scope = JSON.stringify([project_id, task_id, url]);
    if (this.isConnected && project_id && task_id && scope !== this.#scope) {
      if (this.#scope && url) this.removeAttribute("token");
      this.#scope = scope;
      if (!this.token) this.#requestToken();
    }
    const token = this.token.trim();
    const strings = this.#parseStrings();
    const settings = JSON.stringify({ base, task: { project_id, task_id }, push: SETTINGS.push, strings });
    const shouldMount = this.isConnected && token && project_id && task_id;
    if (shouldMount && this.#mounted?.settings === settings) return this.#mounted.task.set_token(token);

    if (this.#mounted) {
      this.#mounted.task.free();
      idleInstances.push(this.#mounted.instance);
      this.#mounted = undefined;
    }
    if (!shouldMount) return;
    if (!SETTINGS.isAllowed)
      throw new Error(`This site may not embed the board. Start it with --embed-origin ${origin}`);
    if (!/^\d+ \d+$/.test(`${project_id} ${task_id}`)) throw new Error("project-id and task-id must be numeric ids.");
    const instance =
      idleInstances.pop() ??
      (await instantiate().catch((error) => {
        this.#retryLater(() => this.#scheduleUpdate());
        throw error;
      }));
    this.#retryCount = 0;
    this.#parent.replaceChildren();
    /** @param {string} name @param {string} json */
    const emit = (name, json) => (name === "token-needed" ? this.#requestToken() : this.#emit(name, JSON.parse(json)));
    this.#mounted = { instance, settings, task: new instance.MountedTask(this.#parent, settings, token, emit) };
  }

  /**
   * Runs `retry` with exponential backoff, if the element is then connected and has no mounted task.
   * @param {() => void} retry
   */
  #retryLater(retry) {
    const delay = Math.min(1000 * 2 ** this.#retryCount++, MAX_RETRY_DELAY_MILLIS);
    setTimeout(() => this.isConnected && !this.#mounted && retry(), delay);
  }

  #readTarget() {
    return ["project-id", "task-id", "token-url"].map((name) => this.getAttribute(name)?.trim());
  }

  #parseStrings() {
    try {
      return JSON.parse(this.getAttribute("strings") ?? "{}");
    } catch (error) {
      throw new Error(`The strings attribute is not JSON: ${/** @type {Error} */ (error).message}`);
    }
  }

  /** @param {string} name @param {unknown} detail */
  #emit(name, detail) {
    this.dispatchEvent(new CustomEvent(`taskwatch-${name}`, { detail, bubbles: true, composed: true }));
  }

  /** Emits an `error` event, and displays the message unless a task is mounted. @param {Error} error */
  #reportError({ message }) {
    this.#emit("error", { code: "setup", message });
    if (this.#mounted) return;
    const alert = Object.assign(document.createElement("p"), { role: "alert", className: "tw-root tw-banner" });
    alert.append(message);
    this.#parent.replaceChildren(alert);
  }

  /** Emits `token-needed`, and fetches a token from `token-url` if that is set. */
  async #requestToken() {
    this.#emit("token-needed", null);
    const [project_id, task_id, url] = this.#readTarget();
    const scope = this.#scope;
    if (!url || this.#scopeBeingFetched === scope) return;
    this.#scopeBeingFetched = scope;
    let isTransient = true;
    try {
      const body = JSON.stringify({ project_id, task_id });
      const headers = { "content-type": "application/json" };
      const response = await fetch(url, { method: "POST", headers, body });
      isTransient = response.status >= 500 || response.status === 408 || response.status === 429;
      const token = response.ok && (await response.json().catch(() => null))?.token;
      if (!token) throw new Error(`token-url answered ${response.status}, and not with {"token": …}.`);
      if (scope === this.#scope) this.token = token;
    } catch (error) {
      if (scope === this.#scope) this.#reportError(/** @type {Error} */ (error));
      // A mounted task requests a token again itself.
      if (isTransient) this.#retryLater(() => scope === this.#scope && !this.token && this.#requestToken());
    }
    if (scope === this.#scopeBeingFetched) this.#scopeBeingFetched = undefined;
  }
}

if (!customElements.get("taskwatch-task")) customElements.define("taskwatch-task", TaskwatchTask);

export {};
