package io.profgate.internal.frameworks;

/**
 * What the agent does with an application's OpenTelemetry SDK. The agent's own class loader may not
 * see that SDK, so its types appear here as objects.
 */
public interface Tracing {
  /** Has spans labelled as they become current. It must come before the first use of a context. */
  void hookContexts();

  /** For contexts that are in use already: gives a storage that labels, to use in place of this. */
  Object wrapLate(Object storage);

  /** Adds the agent's processors to an {@code SdkTracerProviderBuilder}, and takes its resource. */
  void hookProvider(Object builder);

  /** Labels the span that Quarkus's storage has just made current, and returns the scope to use. */
  Object followQuarkusScope(Object scope, Object storage);

  /** Labels the span of the Vert.x context that this thread has changed to. */
  void followVertxContext();

  /** Labels Reactor's signals with the span of Micrometer's observation in their context. */
  void followReactor() throws ReflectiveOperationException;

  /** The same for the coroutines that have such a context. The patch calls what this returns. */
  Resumptions followCoroutines() throws ReflectiveOperationException;

  /** Hears when a thread begins to run a coroutine, and when it stops. Neither method throws. */
  interface Resumptions {
    void begin(Object continuation);

    void end();
  }
}
