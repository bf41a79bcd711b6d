package io.profgate.internal.waits;

import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Hooks {@code java.lang.VirtualThread}. Its private methods change from build to build, so the
 * hooks hang on what it does with its continuation, and on no signature. The mount hooks run in
 * {@code runContinuation}, outside the mount itself, where the JVM allows anything.
 */
final class MountPatch extends ClassVisitor {
  private static final String CONTINUATION = "jdk/internal/vm/Continuation";
  private static final String TASK = "runContinuation";
  private static final String TIME_UNIT = "java/util/concurrent/TimeUnit";
  private static final String SCHEDULE = "(Ljava/lang/Runnable;JL" + TIME_UNIT + ";)";
  private static final long LONGEST_TIMEOUT_MILLIS = 1 << 30;

  private boolean hasMount;
  private boolean hasUnmount;
  private boolean hasReady;

  MountPatch(ClassVisitor next) {
    super(Opcodes.ASM9, next);
  }

  @Override
  public MethodVisitor visitMethod(
      int access, String method, String descriptor, String signature, String[] exceptions) {
    MethodVisitor next = super.visitMethod(access, method, descriptor, signature, exceptions);
    boolean hasThis = (access & Opcodes.ACC_STATIC) == 0;
    boolean runsContinuation = hasThis && method.equals(TASK);
    return new MethodVisitor(api, next) {
      @Override
      public void visitCode() {
        super.visitCode();
        if (hasThis && method.equals("schedule") && descriptor.startsWith(SCHEDULE)) {
          writeTimeout(next);
        }
      }

      @Override
      public void visitFieldInsn(int opcode, String owner, String name, String type) {
        // The task is read only to be submitted.
        if (opcode == Opcodes.GETFIELD && name.equals(TASK)) {
          hasReady = true;
          next.visitInsn(Opcodes.DUP);
          JdkHooks.writeCall(next, JdkHooks.READY);
        }
        super.visitFieldInsn(opcode, owner, name, type);
      }

      @Override
      public void visitMethodInsn(
          int opcode, String owner, String name, String type, boolean isInterface) {
        boolean isContinuation = runsContinuation && owner.equals(CONTINUATION);
        // Early builds of 21 mount inside the continuation.
        boolean mounts = runsContinuation && name.equals("mount");
        if (!hasMount && (mounts || isContinuation && name.equals("run"))) {
          hasMount = true;
          next.visitVarInsn(Opcodes.ALOAD, 0);
          JdkHooks.writeCall(next, JdkHooks.MOUNT);
        }
        super.visitMethodInsn(opcode, owner, name, type, isInterface);
        if (isContinuation && name.equals("isDone") && type.equals("()Z")) {
          hasUnmount = true;
          writeUnmount(next);
        }
      }
    };
  }

  /**
   * From Java 25, a timeout is itself a task for the carriers. While they are busy it does not
   * fire, so only its due time shows that the thread is waiting for one.
   */
  private static void writeTimeout(MethodVisitor code) {
    code.visitVarInsn(Opcodes.ALOAD, 0);
    code.visitVarInsn(Opcodes.ALOAD, 4);
    code.visitVarInsn(Opcodes.LLOAD, 2);
    code.visitMethodInsn(Opcodes.INVOKEVIRTUAL, TIME_UNIT, "toMillis", "(J)J", false);
    code.visitLdcInsn(LONGEST_TIMEOUT_MILLIS);
    code.visitMethodInsn(Opcodes.INVOKESTATIC, "java/lang/Math", "min", "(JJ)J", false);
    code.visitInsn(Opcodes.L2I);
    code.visitIntInsn(Opcodes.BIPUSH, JdkHooks.TIMEOUT);
    code.visitInsn(Opcodes.IADD);
    JdkHooks.writeCall(code);
  }

  /** The result of {@code isDone} stays on the stack. Added to UNMOUNT, it gives END. */
  private static void writeUnmount(MethodVisitor code) {
    code.visitInsn(Opcodes.DUP);
    code.visitVarInsn(Opcodes.ALOAD, 0);
    code.visitInsn(Opcodes.SWAP);
    code.visitIntInsn(Opcodes.BIPUSH, JdkHooks.UNMOUNT);
    code.visitInsn(Opcodes.IADD);
    JdkHooks.writeCall(code);
  }

  @Override
  public void visitEnd() {
    if (!hasMount || !hasUnmount || !hasReady) {
      throw new IllegalStateException("its VirtualThread does not run a continuation as expected");
    }
    super.visitEnd();
  }
}
