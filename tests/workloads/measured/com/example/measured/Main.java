package com.example.measured;

import io.profgate.Profgate;

/** Runs one workload for so many seconds, and prints what it measured and what it heard. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) throws Exception {
    int seconds = Integer.parseInt(arguments[1]);
    Heard.listen();
    if (!arguments[0].equals("late")) {
      // As an extension, the agent has started already.
      Profgate.start();
    }
    switch (arguments[0]) {
      case "requests":
        Cpu.requests(seconds);
        break;
      case "busy":
        Cpu.busy(seconds);
        break;
      case "branching":
        Cpu.branch(seconds);
        break;
      case "locks":
        Locks.contend(seconds);
        break;
      case "virtual":
        Locks.contendVirtually(seconds);
        break;
      case "virtual-requests":
        Virtual.requests(seconds);
        break;
      case "allocations":
        Memory.allocate(seconds);
        break;
      case "late":
        startLate(seconds);
        break;
      case "leak":
        Memory.leak(seconds);
        break;
      case "native":
        Memory.allocateNatively(seconds);
        break;
      case "events":
        Events.raise(seconds);
        break;
      default:
        throw new IllegalArgumentException("there is no workload named " + arguments[0]);
    }
    Meter.report();
    Heard.report();
  }

  /** The agent starts on a thread that has allocated much more than it will from then on. */
  private static void startLate(int seconds) {
    for (int i = 0; i < 2000; i++) {
      Memory.smallObjects();
    }
    Profgate.start();
    for (long end = System.nanoTime() + seconds * 1_000_000_000L; System.nanoTime() < end; ) {
      Meter.measure("Memory.smallObjects", Memory::smallObjects);
      Work.pause(10_000);
    }
  }
}
