package io.profgate.internal.waits;

import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Hooks {@code LockSupport.unpark}, through which every lock, permit and queue is handed over. */
final class UnparkPatch extends ClassVisitor {
  UnparkPatch(ClassVisitor next) {
    super(Opcodes.ASM9, next);
  }

  @Override
  public MethodVisitor visitMethod(
      int access, String name, String descriptor, String signature, String[] exceptions) {
    MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
    if (!name.equals("unpark") || !descriptor.equals("(Ljava/lang/Thread;)V")) {
      return next;
    }
    return new MethodVisitor(api, next) {
      @Override
      public void visitCode() {
        super.visitCode();
        next.visitVarInsn(Opcodes.ALOAD, 0);
        JdkHooks.writeCall(next, JdkHooks.UNPARK);
      }
    };
  }
}
