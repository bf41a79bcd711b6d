#include "model/application_code.h"

#include "base/text.h"

/* Glue that no one wrote. A proxy's frame would repeat the method that it stands for. */
static const char *const generated_patterns[] = {
    "*$$Lambda*",        "*LambdaForm$*",
    "*CGLIB$$*",         "*$Proxy*",
    "*$HibernateProxy*", "*$ByteBuddy*",
    "*$$_javassist*",    "*$$_jvst*",
    "*ByGuice$$*",       "*$$_Weld*",
    "*_ClientProxy",     "*_Subclass",
    "*$$OSProxy*",       "*$quarkusrestinvoker$*",
    "*$Intercepted",     "*$Definition$Exec",
    "*$AjcClosure*",     "*Generated*Accessor*",
    "*$$anonfun$*",
};

/* Prefixes, grouped for the reader. */
static const char *const platform_prefixes = "java. jdk. sun.";
static const char *const framework_prefixes =
    /* Platforms and languages */
    "javax. jakarta. com.sun. com.oracle. org.graalvm. openj9. com.ibm. kotlin. kotlinx. scala. "
    "groovy. org.codehaus. clojure. org.jruby. "
    /* Servers and frameworks */
    "org.apache. org.springframework. org.eclipse. org.glassfish. org.jvnet. org.jboss. org.wildfly. "
    "org.xnio. "
    "io.undertow. weblogic. io.netty. io.vertx. io.quarkus. io.smallrye. io.micronaut. io.helidon. "
    "io.dropwizard. "
    "io.javalin. io.ktor. play. akka. com.linecorp.armeria. com.twitter.finagle. com.twitter.util. graphql. "
    "org.thymeleaf. freemarker. spark. "
    /* Reactive and resilience */
    "reactor. io.reactivex. rx. org.reactivestreams. cats. zio. com.lmax. org.jctools. "
    "io.github.resilience4j. "
    "dev.failsafe. net.jodah. com.netflix.hystrix. org.quartz. "
    /* Databases */
    "org.hibernate. org.jooq. org.mybatis. org.jdbi. com.querydsl. com.zaxxer. com.mchange. "
    "com.alibaba.druid. "
    "io.agroal. io.r2dbc. org.postgresql. com.mysql. org.mariadb. oracle. com.microsoft.sqlserver. org.h2. "
    "org.hsqldb. "
    "org.sqlite. com.clickhouse. com.mongodb. org.bson. com.datastax. redis.clients. io.lettuce. "
    "org.redisson. "
    "net.spy. com.hazelcast. org.infinispan. org.ehcache. org.rocksdb. org.elasticsearch.client. co.elastic. "
    "org.opensearch.client. "
    /* Clients */
    "io.grpc. okhttp3. okio. retrofit2. feign. org.asynchttpclient. com.rabbitmq. io.nats. io.confluent. "
    "software.amazon. com.amazonaws. com.azure. com.google.cloud. com.google.api. com.google.auth. "
    /* Utilities */
    "com.google.common. com.google.inject. com.google.gson. com.google.protobuf. dagger. com.fasterxml. "
    "tools.jackson. "
    "com.alibaba.fastjson org.json. org.yaml. com.esotericsoftware. com.github.benmanes. com.github.luben. "
    "net.jpountz. "
    "org.xerial. org.bouncycastle. org.conscrypt. org.aspectj. org.aopalliance. net.bytebuddy. net.sf.cglib. "
    "com.squareup.moshi. jnr. com.intellij.rt. org.junit. javassist. org.objectweb. org.slf4j. "
    "ch.qos.logback. "
    /* Telemetry */
    "io.opentelemetry. io.micrometer. io.prometheus. com.codahale. io.perfmark. brave. zipkin2. datadog. "
    "com.newrelic. "
    "com.datadog.profiling. com.datadoghq.profiler. org.datadog. com.timgroup.statsd. com.yammer.metrics. "
    "io.sentry. io.pyroscope. one.profiler. io.profgate.";

static bool has_prefix(struct slice name, const char *prefixes) {
    for (struct slice rest = slice_of(prefixes); rest.size;)
        if (slice_starts_with(name, slice_split(&rest, ' '))) return true;
    return false;
}

bool class_is_generated(struct slice class_name) {
    for (size_t i = 0; i < COUNT_OF(generated_patterns); i++)
        if (text_matches(class_name, slice_of(generated_patterns[i]))) return true;
    return false;
}

enum class_choice class_usual_choice(struct slice class_name) {
    if (has_prefix(class_name, platform_prefixes)) return CLASS_OF_PLATFORM;
    /* Spring has one each for MVC, WebFlux and messaging. */
    if (text_matches(class_name, SLICE("org.springframework.*.InvocableHandlerMethod")))
        return CLASS_OF_DISPATCHER;
    if (class_is_generated(class_name)) return CLASS_HIDDEN;
    return has_prefix(class_name, framework_prefixes) ? CLASS_OF_FRAMEWORK : CLASS_SHOWN;
}

/* `org.apache.nifi.` of org.apache.nifi.web.Flow; empty for a shorter name. */
static struct slice project_of(struct slice name) {
    for (size_t size = 0, dots = 0; size < name.size;)
        if (name.data[size++] == '.' && ++dots == 3) return slice_head(name, size);
    return (struct slice){0};
}

bool handler_search_next(struct handler_search *search, struct slice method, enum class_choice class) {
    if (class == CLASS_OF_PLATFORM) {
        if (search->place == IN_DISPATCHER && slice_is(method, "java.lang.reflect.Method.invoke"))
            search->place = IN_REFLECTION;
        return false;
    }
    if (search->place == IN_REFLECTION) search->project = project_of(method);
    search->place = class == CLASS_OF_DISPATCHER ? IN_DISPATCHER : ELSEWHERE;
    return class == CLASS_SHOWN || (class == CLASS_OF_FRAMEWORK && search->project.size &&
                                    slice_starts_with(method, search->project));
}
