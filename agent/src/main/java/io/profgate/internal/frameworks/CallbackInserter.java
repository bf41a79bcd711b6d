package io.profgate.internal.frameworks;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Adds calls of {@link Callbacks} to a class's methods. It throws if one of them is missing. */
final class CallbackInserter extends ClassVisitor {
  private enum Passing {
    NOTHING("()V"),
    CLASS("(Ljava/lang/Class;)V"),
    THIS("(Ljava/lang/Object;)V"),
    FIRST_ARGUMENT("(Ljava/lang/Object;)V"),
    RESULT_AND_THIS("(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;"),
    RESULT_AND_CLASS("(Ljava/lang/Object;Ljava/lang/Class;)Ljava/lang/Object;");

    final String descriptor;

    Passing(String descriptor) {
      this.descriptor = descriptor;
    }
  }

  private enum Place {
    START,
    RETURNS,
    RETURNS_AND_THROWS
  }

  /** A call in all methods with one name. */
  static final class Site {
    private final String method;
    private final Place place;
    private final Passing passing;
    private final String callback;

    private Site(String method, Place place, Passing passing, String callback) {
      this.method = method;
      this.place = place;
      this.passing = passing;
      this.callback = callback;
    }

    static Site beforeWithClass(String method, String callback) {
      return new Site(method, Place.START, Passing.CLASS, callback);
    }

    static Site beforeWithThis(String method, String callback) {
      return new Site(method, Place.START, Passing.THIS, callback);
    }

    static Site beforeWithArgument(String method, String callback) {
      return new Site(method, Place.START, Passing.FIRST_ARGUMENT, callback);
    }

    static Site after(String method, String callback) {
      return new Site(method, Place.RETURNS, Passing.NOTHING, callback);
    }

    static Site afterWithClass(String method, String callback) {
      return new Site(method, Place.RETURNS, Passing.CLASS, callback);
    }

    /** As in a finally block around the whole method. */
    static Site atAnyExit(String method, String callback) {
      return new Site(method, Place.RETURNS_AND_THROWS, Passing.NOTHING, callback);
    }

    static Site replacingResult(String method, String callback) {
      return new Site(method, Place.RETURNS, Passing.RESULT_AND_THIS, callback);
    }

    static Site replacingResultWithClass(String method, String callback) {
      return new Site(method, Place.RETURNS, Passing.RESULT_AND_CLASS, callback);
    }

    private boolean replacesResult() {
      return passing == Passing.RESULT_AND_THIS || passing == Passing.RESULT_AND_CLASS;
    }

    private boolean passesClass() {
      return passing == Passing.CLASS || passing == Passing.RESULT_AND_CLASS;
    }

    private boolean passesVariable() {
      return passing != Passing.NOTHING && !passesClass();
    }

    /** The verifier would refuse the whole class for a call whose operands are not there. */
    private boolean fits(int access, String descriptor) {
      if (passesVariable() && (access & Opcodes.ACC_STATIC) != 0) {
        return false;
      }
      if (passing == Passing.FIRST_ARGUMENT) {
        return descriptor.startsWith("(L");
      }
      return !replacesResult() || Type.getReturnType(descriptor).getSort() == Type.OBJECT;
    }
  }

  private final Site[] sites;
  private final Set<Site> unused;
  private Type owner;

  CallbackInserter(ClassVisitor next, Site... sites) {
    super(Opcodes.ASM9, next);
    this.sites = sites;
    unused = new HashSet<>(Arrays.asList(sites));
  }

  @Override
  public void visit(
      int version, int access, String name, String signature, String parent, String[] interfaces) {
    owner = Type.getObjectType(name);
    super.visit(version, access, name, signature, parent, interfaces);
  }

  @Override
  public MethodVisitor visitMethod(
      int access, String name, String descriptor, String signature, String[] exceptions) {
    MethodVisitor method = super.visitMethod(access, name, descriptor, signature, exceptions);
    for (Site site : sites) {
      if (site.method.equals(name) && site.fits(access, descriptor)) {
        method = new Insertion(method, site, Type.getReturnType(descriptor));
      }
    }
    return method;
  }

  @Override
  public void visitEnd() {
    if (!unused.isEmpty()) {
      throw new IllegalStateException(
          owner.getClassName()
              + " has no such "
              + unused.iterator().next().method
              + " as expected");
    }
    super.visitEnd();
  }

  private final class Insertion extends MethodVisitor {
    private final Site site;
    private final Type result;
    private final Label start = new Label();

    Insertion(MethodVisitor next, Site site, Type result) {
      super(Opcodes.ASM9, next);
      this.site = site;
      this.result = result;
    }

    @Override
    public void visitCode() {
      super.visitCode();
      unused.remove(site);
      if (site.place == Place.START) {
        insertCall();
      } else if (site.place == Place.RETURNS_AND_THROWS) {
        super.visitLabel(start);
      }
    }

    @Override
    public void visitInsn(int opcode) {
      if (site.place != Place.START && opcode >= Opcodes.IRETURN && opcode <= Opcodes.RETURN) {
        insertCall();
      }
      super.visitInsn(opcode);
    }

    @Override
    public void visitMaxs(int maxStack, int maxLocals) {
      if (site.place == Place.RETURNS_AND_THROWS) {
        insertHandler();
      }
      super.visitMaxs(maxStack, maxLocals);
    }

    /** It comes last in the exception table, so the method's own handlers are tried first. */
    private void insertHandler() {
      Label handler = new Label();
      super.visitTryCatchBlock(start, handler, handler, null);
      super.visitLabel(handler);
      super.visitFrame(Opcodes.F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
      insertCall();
      super.visitInsn(Opcodes.ATHROW);
    }

    private void insertCall() {
      if (site.passesClass()) {
        super.visitLdcInsn(owner);
      } else if (site.passesVariable()) {
        super.visitVarInsn(Opcodes.ALOAD, site.passing == Passing.FIRST_ARGUMENT ? 1 : 0);
      }
      String callbacks = Type.getInternalName(Callbacks.class);
      super.visitMethodInsn(
          Opcodes.INVOKESTATIC, callbacks, site.callback, site.passing.descriptor, false);
      if (site.replacesResult()) {
        super.visitTypeInsn(Opcodes.CHECKCAST, result.getInternalName());
      }
    }
  }
}
