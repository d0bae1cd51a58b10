// Asks the collector that served the page, and asks again for views that are live.
import { type Api, ApiError, type Parameters } from "../shared/api";
import { fill, h } from "../shared/dom";
import { messageOf } from "../shared/states";
import { kept } from "../shared/theme";
import { encode } from "../shared/url";

const STORED_TOKEN = "rankmon.token";
// A live view rests this many times as long as its last update took, to leave a large collector to others.
const REST = 4;

export interface Health {
  status: string;
  reason: string | null;
  read_only: boolean;
}

export class Collector implements Api {
  readonly offline = false;
  /** Called when an answer says that the caller is not, or no longer, known. */
  onUnknown: () => void = () => undefined;
  private secret = kept(STORED_TOKEN);

  get token(): string | null {
    return this.secret;
  }

  set token(secret: string | null) {
    this.secret = kept(STORED_TOKEN, secret);
  }

  async get<Answer>(route: string, parameters: Parameters = {}, signal?: AbortSignal): Promise<Answer> {
    const headers: HeadersInit = this.secret ? { Authorization: `Bearer ${this.secret}` } : {};
    // Relative, so that a proxy may serve the page under any path.
    const response = await fetch(`api/v1/${route}${encode(parameters)}`, { headers, signal }).catch(() => null);
    const answer: unknown = await response?.json().catch(() => null);

    signal?.throwIfAborted();
    if (!response)
      throw new ApiError(0, "no_answer", "check that the collector or 'rankmon view' still runs, and any tunnel to it");
    if (response.ok && answer) return answer as Answer;
    const refusal = (answer as { error?: { code: string; message: string } } | null)?.error;

    if (response.status === 401 && route !== "caller") this.onUnknown();
    throw new ApiError(
      response.status,
      refusal?.code ?? "not_json",
      refusal?.message ?? `the answer (HTTP ${response.status}) is not the collector's; check any proxy on the way`,
    );
  }
}

/** Repeats an update. Its element says when that fails, while what was shown before stays. */
export class Refresher {
  readonly element = h("p", { class: "notice", role: "alert", hidden: true });
  private round = new AbortController();
  private timer = 0;

  /** `update` gives the seconds until it is due again, or null if what it shows cannot change. */
  constructor(
    private readonly signal: AbortSignal,
    private readonly update: (signal: AbortSignal) => Promise<number | null>,
  ) {
    signal.addEventListener("abort", () => this.stop());
  }

  /** Updates now, in place of any update under way. */
  start(): void {
    this.stop();
    if (this.signal.aborted) return;
    this.round = new AbortController();
    void this.run(this.round.signal);
  }

  private stop(): void {
    this.round.abort();
    clearTimeout(this.timer);
  }

  private async run(signal: AbortSignal): Promise<void> {
    const began = performance.now();
    let failure: string | null = null;
    let seconds: number | null;

    try {
      seconds = await this.update(signal);
    } catch (error) {
      const lasting = error instanceof ApiError && error.status >= 400 && error.status < 500;

      seconds = lasting ? null : 3;
      failure = `${lasting ? "This cannot be shown." : "Not up to date; trying again."} ${messageOf(error)}`;
    }
    if (signal.aborted) return;
    fill(this.element, failure);
    this.element.hidden = failure === null;
    if (seconds === null) return;
    this.timer = setTimeout(
      () => {
        if (document.hidden) document.addEventListener("visibilitychange", () => this.start(), { signal });
        else this.start();
      },
      Math.max(seconds * 1000, REST * (performance.now() - began)),
    );
  }
}
