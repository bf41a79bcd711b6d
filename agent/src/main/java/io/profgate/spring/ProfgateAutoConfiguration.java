package io.profgate.spring;

import io.profgate.Profgate;
import io.profgate.internal.base.Log;
import io.profgate.internal.frameworks.Callbacks;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationContextAware;
import org.springframework.context.annotation.Configuration;
import org.springframework.util.ClassUtils;

/**
 * Starts the agent in a Spring Boot application that has the jar as a dependency, before any other
 * bean is made. Not for direct use.
 *
 * <p>With {@code -javaagent}, this class is on a class path that may lack Spring, and cannot be
 * loaded. Boot reads its condition without loading it, and then passes it over.
 */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "io.profgate.spring.ProfgateAutoConfiguration")
public final class ProfgateAutoConfiguration
    implements ApplicationContextAware, BeanFactoryPostProcessor, SmartInitializingSingleton {
  /** Boot's hook into the tracer provider that it builds, in Boot 3 and in Boot 4. */
  private static final String[] CUSTOMIZER_TYPES = {
    "org.springframework.boot.actuate.autoconfigure.tracing.SdkTracerProviderBuilderCustomizer",
    "org.springframework.boot.micrometer.tracing.opentelemetry.autoconfigure"
        + ".SdkTracerProviderBuilderCustomizer",
  };

  private ApplicationContext context;

  @Override
  public void setApplicationContext(ApplicationContext context) {
    this.context = context;
  }

  @Override
  public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
    if (Callbacks.areCalledByPatches()) {
      return;
    }
    try {
      Callbacks.springStarting(context);
      Callbacks.contextLoaded(context.getClass());
      Profgate.start();
      addCustomizer(beans);
    } catch (RuntimeException | LinkageError e) {
      Log.failure("start with Spring Boot", e);
    }
  }

  private static void addCustomizer(ConfigurableListableBeanFactory beans) {
    ClassLoader loader = beans.getBeanClassLoader();
    for (String name : CUSTOMIZER_TYPES) {
      if (ClassUtils.isPresent(name, loader)) {
        Class<?> type = ClassUtils.resolveClassName(name, loader);
        beans.registerSingleton(
            "profgateTracing", Proxy.newProxyInstance(loader, new Class<?>[] {type}, customizer()));
        return;
      }
    }
  }

  private static InvocationHandler customizer() {
    Object identity = new Object();
    return (proxy, method, arguments) -> {
      if (method.getName().equals("equals")) {
        return proxy == arguments[0];
      }
      if (method.getDeclaringClass() == Object.class) {
        return method.invoke(identity, arguments);
      }
      Callbacks.providerBuilding(arguments[0]);
      return null;
    };
  }

  @Override
  public void afterSingletonsInstantiated() {
    if (!Callbacks.areCalledByPatches()) {
      Callbacks.springStarted(context);
    }
  }
}
