// Who the collector takes the user for, and signing in with a token.
import { ApiError } from "../shared/api";
import { fill, h } from "../shared/dom";
import { messageOf } from "../shared/states";
import { link } from "../shared/url";
import { type Context, setTitle } from "../shared/view";
import type { Collector } from "./collector";

interface Caller {
  user: string | null;
  admin: boolean;
  proof: string | null;
}

export class Account {
  readonly element = h("span", { class: "account" });
  private caller: Caller | null = null;

  constructor(
    private readonly collector: Collector,
    private readonly changed: () => void,
  ) {
    collector.onUnknown = () => {
      if (!this.caller) return;
      this.caller = null;
      changed();
    };
  }

  /** Whether a view may be shown. If not, the form to sign in stands in its place. */
  async admits({ root, signal }: Context, needsUser: boolean): Promise<boolean> {
    let refusal: string | null = null;

    try {
      this.caller ??= await this.collector.get<Caller>("caller", {}, signal);
    } catch (error) {
      if (!(error instanceof ApiError) || (error.status !== 401 && error.status !== 403)) throw error;
      if (this.collector.token) {
        refusal = messageOf(error);
        this.collector.token = null;
      }
    }
    this.showCaller();
    if (this.caller && (this.caller.user !== null || !needsUser)) return true;
    setTitle("Sign in");
    fill(root, this.form(refusal));
    return false;
  }

  private use(token: string | null): void {
    this.collector.token = token;
    this.caller = null;
    this.changed();
  }

  private showCaller(): void {
    if (!this.caller?.user) {
      fill(this.element, h("a", { href: link("sign-in") }, "Sign in"));
      return;
    }
    fill(
      this.element,
      this.caller.user,
      this.caller.admin && h("span", { class: "badge" }, "admin"),
      this.collector.token && h("button", { onclick: () => this.use(null) }, "Sign out"),
    );
  }

  private form(refusal: string | null): HTMLElement {
    const field = h("input", {
      type: "password",
      name: "token",
      "aria-label": "Token",
      placeholder: "Token",
      autocomplete: "off",
      required: true,
      pattern: "\\s*[!-~]+\\s*",
      title: "The one line that rankmon token make prints",
    });
    const onsubmit = (event: Event) => {
      event.preventDefault();
      this.use(field.value.trim());
    };

    return h(
      "form",
      { class: "state card sign-in", onsubmit },
      h("h3", {}, "Sign in"),
      h("p", {}, "A job is shown only to its owner and to admins. On a login node, run"),
      h("code", {}, "rankmon token make --name browser"),
      h("p", {}, "and paste the token here. This browser keeps it until you sign out."),
      h("div", { class: "row" }, field, h("button", { class: "primary" }, "Sign in")),
      refusal && h("p", { class: "notice", role: "alert" }, refusal),
      !isSecureContext &&
        h("p", { class: "notice" }, "This page came over plain HTTP, so the network could read a token. Use https, or ssh -L."),
    );
  }
}
