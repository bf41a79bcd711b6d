package io.profgate.internal.waits;

import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * The waits whose ends the hooks are to note, by thread. Only the sampler adds and removes. A hook
 * nearly always finds an empty slot, at the cost of one read.
 */
final class Watches {
  private final AtomicReferenceArray<Wait> slots;
  private final int mask;

  /** The size is a power of two. */
  Watches(int size) {
    slots = new AtomicReferenceArray<>(size);
    mask = size - 1;
  }

  /** The thread's wait that is not over, or null. On any thread. */
  Wait of(Thread thread) {
    Wait wait = slots.get(slotOf(thread));
    while (wait != null && (wait.thread != thread || wait.isOver())) {
      wait = wait.next;
    }
    return wait;
  }

  void add(Wait wait) {
    int slot = slotOf(wait.thread);
    wait.next = slots.get(slot);
    slots.set(slot, wait);
  }

  /** Its link stays, for a hook that is passing through it. */
  void remove(Wait wait) {
    int slot = slotOf(wait.thread);
    Wait before = slots.get(slot);
    if (before == wait) {
      slots.set(slot, wait.next);
      return;
    }
    while (before != null && before.next != wait) {
      before = before.next;
    }
    if (before != null) {
      before.next = wait.next;
    }
  }

  private int slotOf(Thread thread) {
    return (int) Wait.idOf(thread) & mask;
  }
}
