package io.profgate.internal.session;

import io.profgate.internal.base.Startup;
import io.profgate.internal.settings.Settings;
import io.profgate.internal.upload.Payload;
import io.profgate.internal.upload.Uploader;
import java.util.ArrayList;
import java.util.List;

/**
 * Holds the first chunks back while the application may still name itself. Sent at once, they would
 * show as a service or a JVM of their own. Only the session's thread uses it.
 */
final class Outbox {
  /** A minute's worth by default, which few applications need to start. */
  private static final int MAX_HELD = 6;

  private final Hooks hooks;
  private final Uploader uploader;
  private final List<Payload> held = new ArrayList<>();
  private Settings settings;
  private boolean hasGivenUp;

  Outbox(Hooks hooks, Uploader uploader) {
    this.hooks = hooks;
    this.uploader = uploader;
  }

  /** What is held goes out first, since it was made for the settings before. */
  void configure(Settings newSettings) {
    flush();
    settings = newSettings;
  }

  void offer(Payload payload) {
    held.add(payload);
    hasGivenUp |= held.size() > MAX_HELD;
    flushOnceNamed();
  }

  void flushOnceNamed() {
    if (!held.isEmpty() && (hasGivenUp || !mayBeNamedSoon())) {
      flush();
    }
  }

  private boolean mayBeNamedSoon() {
    if (hooks.sdkResource != null) {
      return false;
    }
    if (hooks.applicationStarting) {
      return true;
    }
    // As a library, the agent is started by an application that is past that point.
    return hooks.instrumentation != null
        && !Resources.own(settings, hooks).containsKey(Resources.SERVICE_NAME)
        && !new Startup(settings.startupGraceNanos(), null).isOver();
  }

  void flush() {
    held.forEach(payload -> uploader.offer(payload.withResource(Resources.of(settings, hooks))));
    held.clear();
  }
}
