package io.profgate.internal.jfr;

import java.util.Arrays;

/** Where an event type keeps what places and weighs a sample. */
final class Layout {
  /** What an event measures. */
  enum Role {
    CPU(null),
    WALL("samples"),
    NATIVE_CODE(null),
    ALLOCATION_IN_TLAB("tlabSize"),
    ALLOCATION_OUTSIDE_TLAB("allocationSize"),
    ALLOCATION_SINCE_LAST("weight"),
    LIVE_OBJECT("allocationSize"),
    MALLOC("size"),
    MONITOR("duration"),
    PARK("duration"),
    OTHER(null);

    final String weightField;

    Role(String weightField) {
      this.weightField = weightField;
    }
  }

  final Type type;
  final int thread;
  final int start;
  final int timeSpan;
  final int stack;
  final int weight;
  final int objectSize;
  final boolean isSample;
  final boolean isSetting;
  private final Role role;

  /** Of async-profiler's execution samples: any state but the first marks a wall sample. */
  private final int wallState;

  Layout(Type type, Metadata metadata) {
    this.type = type;
    thread = type.threadIndex();
    start = type.indexOf("startTime");
    timeSpan = type.indexOf("timeSpan");
    stack = type.indexOf("stackTrace");
    isSetting = type.name.equals("jdk.ActiveSetting");
    // Some recorders give a setting a thread and a stack too.
    isSample = !isSetting && thread >= 0 && start >= 0 && stack >= 0;
    // One with a field of another kind cannot be written again from its numbers.
    boolean isPlain = Arrays.stream(type.fields).allMatch(field -> field.isVarint);
    role = isSample && isPlain ? roleOf(type.name) : Role.OTHER;
    weight = type.indexOf(role.weightField);
    objectSize = type.indexOf("allocationSize");
    wallState = role == Role.CPU && !metadata.isFromJdk() ? type.indexOf("state") : -1;
  }

  private static Role roleOf(String event) {
    switch (event) {
      case "jdk.ExecutionSample":
        return Role.CPU;
      case "profiler.WallClockSample":
        return Role.WALL;
      case "jdk.NativeMethodSample":
        return Role.NATIVE_CODE;
      case "jdk.ObjectAllocationInNewTLAB":
        return Role.ALLOCATION_IN_TLAB;
      case "jdk.ObjectAllocationOutsideTLAB":
        return Role.ALLOCATION_OUTSIDE_TLAB;
      case "jdk.ObjectAllocationSample":
        return Role.ALLOCATION_SINCE_LAST;
      case "profiler.LiveObject":
        return Role.LIVE_OBJECT;
      case "profiler.Malloc":
        return Role.MALLOC;
      case "jdk.JavaMonitorEnter":
        return Role.MONITOR;
      case "jdk.ThreadPark":
        return Role.PARK;
      default:
        return Role.OTHER;
    }
  }

  Role role(long[] values) {
    return wallState >= 0 && values[wallState] != 0 ? Role.WALL : role;
  }

  boolean isWait() {
    return role == Role.MONITOR || role == Role.PARK;
  }

  long[] copyOf(long[] values) {
    return Arrays.copyOf(values, type.fields.length);
  }
}
