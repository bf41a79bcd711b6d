package io.profgate.internal.jfr;

/** Where an event type keeps what places a sample. */
final class Layout {
  final Type type;
  final int thread;
  final int start;
  final int timeSpan;
  final boolean isSample;
  final boolean isSetting;

  Layout(Type type) {
    this.type = type;
    thread = type.threadIndex();
    start = type.indexOf("startTime");
    timeSpan = type.indexOf("timeSpan");
    isSetting = type.name.equals("jdk.ActiveSetting");
    // Some recorders give a setting a thread and a stack too.
    isSample = !isSetting && thread >= 0 && start >= 0 && type.indexOf("stackTrace") >= 0;
  }
}
