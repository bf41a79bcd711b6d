package io.profgate.internal.jfr;

import io.profgate.internal.base.Setup;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;

/** A recorder's metadata, less the events that stay in the JVM, plus the agent's own. */
final class AgentTypes {
  private static final String SPAN = "profiler.Span";

  /** These can hold the environment, system properties or a command line. */
  private static final Set<String> PRIVATE =
      new HashSet<>(
          Arrays.asList(
              "jdk.InitialEnvironmentVariable",
              "jdk.InitialSystemProperty",
              "jdk.InitialSecurityProperty",
              "jdk.SecurityPropertyModification",
              "jdk.JVMInformation",
              "jdk.SystemProcess",
              "jdk.ProcessStart",
              "jdk.JavaAgent",
              "jdk.NativeAgent",
              "jdk.StringFlag",
              "jdk.StringFlagChanged",
              "profiler.ProcessSample"));

  final Metadata source;
  final Predicate<String> wanted;
  final long span;
  final long chunk;
  final long memory;
  final long gcPause;
  final long sampling;
  final long threadSampling;
  final long holdup;
  final long resumedStack;
  final byte[] bytes;

  /** The types that are kept, in the order of their IDs. */
  private final long[] keptIds;

  private final Layout[] layouts;

  AgentTypes(Metadata source, Predicate<String> wanted) {
    this.source = source;
    this.wanted = wanted;
    Map<Long, Layout> kept = new TreeMap<>();
    long lastId = 0;
    for (Type type : source.types()) {
      lastId = Math.max(lastId, type.id);
      if (!type.isEvent
          || wanted.test(type.name) && !PRIVATE.contains(type.name) && !type.name.equals(SPAN)) {
        kept.put(type.id, new Layout(type, source));
      }
    }
    keptIds = kept.keySet().stream().mapToLong(id -> id).toArray();
    layouts = kept.values().toArray(new Layout[0]);
    span = lastId + 1;
    chunk = lastId + 2;
    memory = lastId + 3;
    gcPause = lastId + 4;
    sampling = lastId + 5;
    threadSampling = lastId + 6;
    holdup = lastId + 7;
    resumedStack = lastId + 8;

    Element root = source.tree();
    Element classes = root.child("metadata");
    classes.children.removeIf(element -> !kept.containsKey(element.number("id")));
    classes.add(event(span, SPAN, "Span").add(duration()).add(thread()).add(text("tag")));
    classes.add(chunkEvent());
    Element memoryEvent = event(memory, "profgate.JvmMemory", "JVM Memory");
    for (String name :
        Arrays.asList(
            "heapUsed",
            "heapCommitted",
            "heapMax",
            "metaspaceUsed",
            "metaspaceCommitted",
            "residentSize")) {
      memoryEvent.add(annotate(field(name, "long"), "jdk.jfr.DataAmount", "BYTES"));
    }
    classes.add(memoryEvent);
    classes.add(
        event(gcPause, "profgate.GcPause", "GC Pause")
            .add(duration())
            .add(text("name"))
            .add(text("cause")));
    addSamplingTypes(classes);
    addWaitTypes(classes);
    bytes = root.writeTree();
  }

  private Element chunkEvent() {
    Element event =
        event(chunk, "profgate.Chunk", "Chunk")
            .add(text("agentVersion"))
            .add(field("labelsComplete", "boolean"))
            .add(field("droppedActivations", "long"))
            .add(text("wayIn"))
            .add(text("engine"));
    for (Setup.Part part : Setup.Part.values()) {
      event.add(text(part.field));
    }
    return event;
  }

  private void addSamplingTypes(Element classes) {
    classes.add(
        event(sampling, Sampling.EVENT, "Sampling")
            .add(nanos("cpuWeight"))
            .add(nanos("unsampledCpuTime"))
            .add(nanos("lockInterval"))
            .add(annotate(field("collectedUntil", "long"), "jdk.jfr.Timestamp", "TICKS"))
            .add(field("javaVersion", "long"))
            .add(nanos("cpuInterval"))
            .add(field("carrierThreads", "long"))
            .add(field("allocationPermille", "long")));
    classes.add(
        event(threadSampling, Sampling.THREAD_EVENT, "Thread Sampling")
            .add(thread())
            .add(nanos("cpuWeight")));
  }

  private void addWaitTypes(Element classes) {
    classes.add(
        event(holdup, Holdup.EVENT, "Holdup")
            .add(duration())
            .add(text("kind"))
            .add(field("threadId", "long"))
            .add(field("otherThreadId", "long"))
            .add(nanos("cpuTime"))
            .add(field("blockerId", "long")));
    classes.add(
        event(resumedStack, VirtualThreadEvents.RESUMED_STACK_EVENT, "Resumed Stack")
            .add(duration())
            .add(thread())
            .add(field("stackTrace", "jdk.types.StackTrace").with("constantPool", true)));
  }

  /** Null unless events of this type are kept. */
  Layout layout(long typeId) {
    int index = typeId == JfrChunk.METADATA_TYPE ? -1 : Arrays.binarySearch(keptIds, typeId);
    return index < 0 ? null : layouts[index];
  }

  private Element event(long id, String name, String label) {
    Element event =
        new Element("class").with("id", id).with("name", name).with("superType", "jdk.jfr.Event");
    return annotate(event, "jdk.jfr.Label", label)
        .add(annotate(field("startTime", "long"), "jdk.jfr.Timestamp", "TICKS"));
  }

  private Element duration() {
    return annotate(field("duration", "long"), "jdk.jfr.Timespan", "TICKS");
  }

  private Element nanos(String name) {
    return annotate(field(name, "long"), "jdk.jfr.Timespan", "NANOSECONDS");
  }

  private Element thread() {
    return field("eventThread", "java.lang.Thread").with("constantPool", true);
  }

  private Element text(String name) {
    return field(name, "java.lang.String");
  }

  private Element field(String name, String type) {
    return new Element("field").with("name", name).with("class", source.find(type).id);
  }

  private Element annotate(Element target, String annotation, String value) {
    Type type = source.find(annotation);
    return type == null
        ? target
        : target.add(new Element("annotation").with("class", type.id).with("value", value));
  }
}
