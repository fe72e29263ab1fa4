// The decisions made in this window, for Undo. One leaves the trail only once it has been undone.

import { MessageType } from "vscode-languageclient/node";
import { described, tell } from "./messages";

const MOST_FAILURES = 3;

/** A decision on the proposal `id`, with the way to take it back. */
export type Done = { id: string; undo: () => Promise<unknown> };
/** One step of the reviewer's, which may have decided many. */
export type Step = Done[];

export class Trail {
  private steps: Step[] = [];

  get last(): Step | undefined {
    return this.steps.at(-1);
  }

  add(step: Step): void {
    this.steps.push(step);
  }

  /** Take a step back, and return whether all of it was. What is refused stays, for the next Undo to try again. */
  async undo(step: Step): Promise<boolean> {
    const failures: string[] = [];
    for (const done of [...step].reverse()) {
      try {
        await done.undo();
        step.splice(step.indexOf(done), 1);
      } catch (error) {
        failures.push(described(error));
      }
    }
    if (failures.length) {
      void this.offerToKeep(step, failures);
    } else {
      this.remove(step);
    }
    return !failures.length;
  }

  /** Some refusals last, and must not bar the way to the earlier steps. */
  private async offerToKeep(step: Step, failures: string[]): Promise<void> {
    const message = `${failures.slice(0, MOST_FAILURES).join(" ")} The next Undo tries this decision again.`;
    if (await tell(MessageType.Error, message, "Keep This Decision")) {
      this.remove(step);
    }
  }

  private remove(step: Step): void {
    this.steps = this.steps.filter((other) => other !== step);
  }
}
