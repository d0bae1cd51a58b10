// Keeps a part of the view up with the user, with one request at a time.

/** Wishes that come while it is busy replace one another, and one that is met is not asked again. */
export class Latest {
  private wanted = "";
  private running = false;
  private work: () => Promise<void> = () => Promise.resolve();
  error: unknown = null;

  /** `settled` is called after each answer or failure. */
  constructor(private readonly settled: () => void) {}

  get busy(): boolean {
    return this.running;
  }

  /** `wish` is any value that JSON can tell from the one before. */
  want(wish: unknown, work: () => Promise<void>): void {
    const text = JSON.stringify(wish);

    if (text === this.wanted) return;
    this.wanted = text;
    this.work = work;
    if (!this.running) this.run();
  }

  run(): void {
    const { wanted } = this;
    const finish = (error: unknown) => {
      this.error = error;
      this.running = false;
      if (wanted !== this.wanted) this.run();
      this.settled();
    };

    this.running = true;
    this.work().then(() => finish(null), finish);
  }
}
