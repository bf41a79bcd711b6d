package io.profgate;

import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;

/** Carries OpenTelemetry's context where the application has its API, and nothing where not. */
final class TraceContexts {
  private static final boolean PRESENT = isPresent();

  /** Loaded only if the API is there. */
  private static final class Api {
    static Object current() {
      return Context.current();
    }

    static Object enter(Object context) {
      return ((Context) context).makeCurrent();
    }

    static void exit(Object scope) {
      ((Scope) scope).close();
    }
  }

  private TraceContexts() {}

  private static boolean isPresent() {
    try {
      return Context.class.isInterface();
    } catch (NoClassDefFoundError e) {
      return false;
    }
  }

  static Object current() {
    return PRESENT ? Api.current() : null;
  }

  static Object enter(Object context) {
    return context == null ? null : Api.enter(context);
  }

  static void exit(Object scope) {
    if (scope != null) {
      Api.exit(scope);
    }
  }
}
