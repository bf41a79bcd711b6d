package io.profgate.internal.bytecode;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;

/**
 * Changes the methods of one class, in whichever class loader it is or will be. The patch stays
 * registered, so it is applied again when another agent retransforms the class.
 *
 * <p>A class that the patch does not fit stays as it was. Stack map frames are not computed, since
 * that loads classes: code that a patch adds must bring its own, or have no branch.
 */
public final class ClassPatch implements ClassFileTransformer {
  private final String className;
  private final String internalName;
  private final UnaryOperator<ClassVisitor> edit;
  private final Consumer<Throwable> onFailure;
  private Predicate<ClassLoader> loaders = loader -> true;

  /**
   * @param edit puts a visitor before the given one. That visitor throws if the class is not as it
   *     expects.
   * @param onFailure is told why a class stays as it was, on the thread that loads the class
   */
  public ClassPatch(
      String className, UnaryOperator<ClassVisitor> edit, Consumer<Throwable> onFailure) {
    this.className = className;
    this.internalName = className.replace('.', '/');
    this.edit = edit;
    this.onFailure = onFailure;
  }

  /** Leaves the copies in other class loaders alone. The boot loader is null. */
  public ClassPatch onlyIn(Predicate<ClassLoader> wanted) {
    loaders = wanted;
    return this;
  }

  /** Patches the copies of the class that are loaded now, and those that are loaded later. */
  public void install(Instrumentation instrumentation) {
    try {
      instrumentation.addTransformer(this, true);
      for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
        if (loaded.getName().equals(className)) {
          instrumentation.retransformClasses(loaded);
        }
      }
    } catch (UnmodifiableClassException | RuntimeException | LinkageError | InternalError e) {
      instrumentation.removeTransformer(this);
      onFailure.accept(e);
    }
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> redefined, ProtectionDomain domain, byte[] bytes) {
    if (!internalName.equals(name)) {
      return null;
    }
    try {
      if (!loaders.test(loader)) {
        return null;
      }
      ClassReader reader = new ClassReader(bytes);
      ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
      reader.accept(edit.apply(writer), 0);
      return writer.toByteArray();
    } catch (RuntimeException | LinkageError e) {
      onFailure.accept(e);
      return null;
    }
  }
}
