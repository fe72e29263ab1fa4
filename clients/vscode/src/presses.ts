// Tells one press of a key or a button from the repeats of a held key and the second half of a double click.

import { setTimeout as pause } from "node:timers/promises";
import { window } from "vscode";

/** VS Code does not say that a key is held. Systems repeat one after 250 to 660 ms, and then every 30 to 90. */
const FIRST_REPEAT_MS = 700;
const NEXT_REPEAT_MS = 120;
const DOUBLE_CLICK_MS = 250;

export class Presses {
  private lastKey?: { verb: string; at: number };
  private lastClickAt = -Infinity;

  /** Whether a key stands alone: it repeats no earlier press, and no other follows on its heels. */
  async isSingleKey(verb: string): Promise<boolean> {
    const previous = this.lastKey;
    const press = { verb, at: performance.now() };
    this.lastKey = press;
    const isRepeat = previous?.verb === verb && press.at - previous.at < FIRST_REPEAT_MS;
    await pause(NEXT_REPEAT_MS);
    const isSingle = !isRepeat && this.lastKey === press;
    if (!isSingle) {
      window.setStatusBarMessage("Press a key once for each proposal.", 3000);
    }
    return isSingle;
  }

  isSingleClick(): boolean {
    const previous = this.lastClickAt;
    this.lastClickAt = performance.now();
    return this.lastClickAt - previous > DOUBLE_CLICK_MS;
  }
}
