package io.profgate.internal.waits;

import io.profgate.internal.base.Log;
import io.profgate.internal.bytecode.ClassDefiner;
import io.profgate.internal.bytecode.ClassPatch;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandles;
import java.util.function.ObjIntConsumer;
import java.util.function.UnaryOperator;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Makes the JDK tell a listener when a thread is unparked, and when a virtual thread is mounted,
 * unmounted or made ready. The JDK's classes see only the boot loader, so they call the listener
 * through one generated class in {@code java.lang}. The patches last as long as the JVM.
 */
final class JdkHooks {
  /** On any thread, before it unparks the given one, which may be null. */
  static final int UNPARK = 0;

  /** On any thread, as it hands the virtual thread to the scheduler. */
  static final int READY = 1;

  /** On the carrier, as itself. So are the next two, which come before anyone can resume it. */
  static final int MOUNT = 2;

  static final int UNMOUNT = 3;
  static final int END = UNMOUNT + 1;

  /** On the carrier, after an unmount for a limited time. Its milliseconds are added to this. */
  static final int TIMEOUT = END + 1;

  private static final String BRIDGE = "java/lang/ProfgateHooks";
  private static final String CALL = "(Ljava/lang/Thread;I)V";
  private static final String LISTENER = Type.getDescriptor(ObjIntConsumer.class);

  /** Null while the agent does not record. */
  static volatile ThreadEvents listener;

  private static String bridgeObstacle;
  private static boolean hasBridge;
  private static volatile String virtualObstacle;

  private JdkHooks() {}

  /** Patches the JDK at the first call. It needs Java 9 or later. */
  static synchronized void install(Instrumentation instrumentation, boolean hasVirtualThreads) {
    if (hasBridge || bridgeObstacle != null) {
      return;
    }
    try {
      defineBridge(new ClassDefiner(instrumentation).lookupInJavaLang());
    } catch (Throwable e) {
      bridgeObstacle = Log.describe(e);
      return;
    }
    hasBridge = true;
    patch(instrumentation, "java.util.concurrent.locks.LockSupport", UnparkPatch::new);
    if (hasVirtualThreads) {
      new ClassPatch(
              "java.lang.VirtualThread", MountPatch::new, e -> virtualObstacle = Log.describe(e))
          .install(instrumentation);
    }
  }

  private static void patch(
      Instrumentation instrumentation, String name, UnaryOperator<ClassVisitor> edit) {
    new ClassPatch(name, edit, e -> Log.failure("learn who holds a pool", e))
        .install(instrumentation);
  }

  /** Why virtual threads could not be hooked, or null. */
  static synchronized String virtualObstacle() {
    return bridgeObstacle != null ? bridgeObstacle : virtualObstacle;
  }

  private static void defineBridge(MethodHandles.Lookup javaLang) throws Throwable {
    Class<?> bridge =
        (Class<?>)
            MethodHandles.Lookup.class
                .getMethod("defineClass", byte[].class)
                .invoke(javaLang, (Object) bridgeClass());
    ObjIntConsumer<Thread> dispatcher = JdkHooks::dispatch;
    javaLang.findStaticSetter(bridge, "listener", ObjIntConsumer.class).invoke(dispatcher);
    // A class that loads inside a hook can deadlock, so one call links all that leads there.
    bridge.getMethod("on", Thread.class, int.class).invoke(null, null, UNPARK);
  }

  private static void dispatch(Thread thread, int event) {
    ThreadEvents events = listener;
    if (events != null && thread != null) {
      events.accept(thread, event);
    }
  }

  private static byte[] bridgeClass() {
    ClassWriter out = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    int access = Opcodes.ACC_PUBLIC | Opcodes.ACC_FINAL | Opcodes.ACC_SYNTHETIC;
    out.visit(Opcodes.V1_8, access, BRIDGE, null, "java/lang/Object", null);
    out.visitField(Opcodes.ACC_STATIC, "listener", LISTENER, null, null);
    MethodVisitor on =
        out.visitMethod(Opcodes.ACC_PUBLIC | Opcodes.ACC_STATIC, "on", CALL, null, null);
    on.visitFieldInsn(Opcodes.GETSTATIC, BRIDGE, "listener", LISTENER);
    on.visitVarInsn(Opcodes.ALOAD, 0);
    on.visitVarInsn(Opcodes.ILOAD, 1);
    String consumer = Type.getInternalName(ObjIntConsumer.class);
    on.visitMethodInsn(Opcodes.INVOKEINTERFACE, consumer, "accept", "(Ljava/lang/Object;I)V", true);
    on.visitInsn(Opcodes.RETURN);
    on.visitMaxs(0, 0);
    return out.toByteArray();
  }

  /** Takes the thread and the event off the operand stack. */
  static void writeCall(MethodVisitor code) {
    code.visitMethodInsn(Opcodes.INVOKESTATIC, BRIDGE, "on", CALL, false);
  }

  /** Takes the thread off the operand stack. */
  static void writeCall(MethodVisitor code, int event) {
    code.visitIntInsn(Opcodes.BIPUSH, event);
    writeCall(code);
  }
}
