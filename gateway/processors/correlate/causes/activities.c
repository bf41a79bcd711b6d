#include "processors/correlate/causes/activities.h"

#include "base/text.h"

#define JUC "java.util.concurrent."
#define AQS JUC "locks.Abstract*Synchronizer"

const struct activity activity_running = {CAUSE_CPU, "computing", "", 0};
const struct activity activity_asleep = {CAUSE_WAIT, "waiting in native code", "", ACTIVITY_MAY_BE_IDLE};
const struct activity activity_at_monitor = {CAUSE_LOCK, "waiting for a monitor", "", 0};
const struct activity activity_at_class_initializer = {CAUSE_LOCK, "waiting for a class's initializer", "",
                                                       0};
const struct activity activity_awaiting_carrier = {CAUSE_CPU_WAIT, "waiting for a carrier thread", "", 0};
const struct activity activity_in_executor_queue = {CAUSE_QUEUE, "waiting in an executor's queue", "", 0};
const struct activity activity_in_event_loop_queue = {CAUSE_QUEUE, "waiting for a blocked event loop", "", 0};
const struct activity activity_on_no_thread = {CAUSE_WAIT, "waiting on no thread", "", 0};

/* Of the waits that a stack shows beneath the application's innermost method, the outermost counts. So a pool
 * wins over the queue that it is built on, and that over its park. The same holds for a library's work. */
static const struct activity table[] = {
    /* Pools */
    {CAUSE_POOL, "waiting for a database connection",
     "com.zaxxer.hikari.pool.HikariPool#getConnection io.agroal.pool.ConnectionPool#*etConnection "
     "org.apache.tomcat.jdbc.pool.ConnectionPool#borrowConnection "
     "org.apache.*.dbcp*.PoolingDataSource#getConnection "
     "com.mchange.v2.resourcepool.BasicResourcePool#awaitAvailable "
     "com.alibaba.druid.pool.DruidDataSource#*Last "
     "oracle.ucp.*#borrowConnection* com.mongodb.internal.connection.DefaultConnectionPool#get "
     "org.h2.jdbcx.JdbcConnectionPool#getConnection",
     0},
    {CAUSE_POOL, "waiting for an HTTP connection",
     "org.apache.hc.client5.http.impl.classic.InternalExecRuntime#acquireEndpoint "
     "org.apache.http.pool.AbstractConnPool#getPoolEntryBlocking",
     0},
    {CAUSE_POOL, "waiting for a pooled object",
     "org.apache.commons.pool*.impl.Generic*ObjectPool#borrowObject", 0},
    {CAUSE_POOL, "waiting for room in the producer's buffer",
     "org.apache.kafka.clients.producer.internals.BufferPool#allocate", 0},
    {CAUSE_POOL, "waiting for a permit",
     JUC "Semaphore#*cquire* com.google.common.util.concurrent.RateLimiter#*cquire "
         "io.github.resilience4j.ratelimiter.*#acquirePermission "
         "org.springframework.util.ConcurrencyThrottleSupport#beforeAccess",
     0},

    /* Locks */
    {CAUSE_LOCK, "waiting for a lock",
     JUC "locks.Reentrant*Lock#lock* " JUC "locks.Reentrant*Lock#tryLock " JUC
         "locks.StampedLock#acquire* " AQS "#acquire " AQS "#acquireInterruptibly " AQS "#tryAcquireNanos",
     0},

    /* Other threads' work */
    {CAUSE_WAIT, "waiting for a future",
     JUC
     "CompletableFuture#get " JUC "CompletableFuture#join " JUC "FutureTask#get " JUC "ForkJoinTask#get " JUC
     "ForkJoinTask#join " JUC "ForkJoinTask#invoke* " JUC "ForkJoinPool#invoke* " JUC
     "AbstractExecutorService#invoke* " JUC "ThreadPerTaskExecutor#invoke* " JUC
     "ExecutorCompletionService#take " JUC "ExecutorCompletionService#poll " JUC "StructuredTaskScope*#join* "
     "com.google.common.util.concurrent.Abstract*Future*#*et io.netty.util.concurrent.DefaultPromise#await* "
     "reactor.core.publisher.BlockingSingleSubscriber#blockingGet "
     "kotlinx.coroutines.BlockingCoroutine#joinBlocking "
     "scala.concurrent.Await*#re*",
     0},
    {CAUSE_WAIT, "waiting for other threads",
     "java.lang.Thread#join " JUC "CountDownLatch#await " JUC "CyclicBarrier#await " JUC
     "Phaser#*waitAdvance* " JUC "*Executor#awaitTermination " JUC "*Executor*#close",
     0},
    {CAUSE_WAIT, "waiting for room in a queue",
     JUC "*Queue#put " JUC "*Queue#offer " JUC "*Deque#put* " JUC "*Deque#offer*", 0},
    {CAUSE_WAIT, "waiting for an item from a queue",
     JUC "*Queue#take " JUC "*Queue#poll " JUC "*Deque#take* " JUC "*Deque#poll*",
     ACTIVITY_MAY_BE_IDLE | ACTIVITY_MAY_BE_POOL},
    {CAUSE_WAIT, "waiting for a condition", AQS "$ConditionObject#await* java.lang.Object#wait*",
     ACTIVITY_MAY_BE_IDLE | ACTIVITY_MAY_BE_POOL},

    /* Sleeps. A thread that parks for a time with no lock or future around it is backing off. */
    {CAUSE_WAIT, "waiting for work", JUC "ForkJoinPool#awaitWork kotlinx.coroutines.scheduling.*#park",
     ACTIVITY_MAY_BE_IDLE},
    {CAUSE_SLEEP, "sleeping",
     "java.lang.Thread#sleep* " JUC "locks.LockSupport#parkNanos " JUC "locks.LockSupport#parkUntil", 0},
    {CAUSE_WAIT, "parked", JUC "locks.LockSupport#park *.misc.Unsafe#park java.lang.VirtualThread#park*",
     ACTIVITY_MAY_BE_IDLE},

    /* Sockets and files */
    {CAUSE_IO, "waiting for an HTTP response",
     "jdk.internal.net.http.HttpClientImpl#send "
     "org.springframework.http.client.JdkClientHttpRequest#executeInternal "
     "sun.net.www.http.HttpClient#parseHTTP okhttp3.internal.http2.Http2Stream#waitForIo*",
     0},
    {CAUSE_IO, "waiting for a reply",
     "io.grpc.stub.ClientCalls#blocking* io.lettuce.core.*Futures#await* "
     "com.datastax.*.CompletableFutures#get*",
     0},
    {CAUSE_IO, "waiting for the client",
     "org.apache.tomcat.util.net.NioEndpoint$NioSocketWrapper#doWrite "
     "org.apache.tomcat.util.net.NioEndpoint$NioSocketWrapper#fillReadBuffer",
     0},
    {CAUSE_IO, "looking up a host name", "java.net.InetAddress#getAllByName* java.net.Inet*AddressImpl#*", 0},
    {CAUSE_IO, "waiting for a socket",
     "sun.nio.ch.SelectorImpl#*elect sun.nio.ch.EPoll*#*ait sun.nio.ch.KQueue*#poll "
     "io.netty.channel.epoll.Native#epollWait* "
     "io.netty.channel.kqueue.Native#keventWait io.netty.channel.uring.Native#ioUringEnter*",
     ACTIVITY_MAY_BE_IDLE},
    {CAUSE_IO, "waiting for a socket",
     "sun.nio.ch.NioSocketImpl#read sun.nio.ch.NioSocketImpl#write sun.nio.ch.NioSocketImpl#connect "
     "sun.nio.ch.NioSocketImpl#accept sun.nio.ch.*ChannelImpl#park sun.nio.ch.SelChImpl#park "
     "sun.nio.ch.Net#poll* "
     "sun.nio.ch.Net#connect0 sun.nio.ch.Net#accept sun.nio.ch.SocketChannelImpl#*ead "
     "sun.nio.ch.SocketChannelImpl#*rite* "
     "sun.nio.ch.DatagramChannelImpl#*eceive java.net.SocketInputStream#socketRead0 "
     "java.net.SocketOutputStream#socketWrite0 java.net.PlainSocketImpl#socket*",
     0},
    {CAUSE_IO, "waiting for a file",
     "java.io.FileInputStream#read* java.io.FileOutputStream#write* java.io.File*putStream#open0 "
     "java.io.RandomAccessFile#*Bytes* "
     "java.io.FileDescriptor#sync* sun.nio.ch.FileChannelImpl#* sun.nio.ch.*FileDispatcherImpl#*0 "
     "sun.nio.fs.UnixNativeDispatcher#*",
     ACTIVITY_LOOKS_RUNNABLE},
    {CAUSE_WAIT, "waiting for a process", "java.lang.*Process*#waitFor*", 0},

    /* Event loops */
    {CAUSE_CPU, "",
     "io.netty.channel.*EventLoop#run org.xnio.nio.WorkerThread#run "
     "org.apache.*.reactor.*IOReactor#*xecute",
     ACTIVITY_RUNS_EVENT_LOOP},

    /* Libraries' work */
    {CAUSE_CPU, "writing JSON",
     "*.jackson.databind.Object*#writeValue* com.google.gson.Gson#toJson* com.alibaba.fastjson*.JSON#*JSON* "
     "com.squareup.moshi.JsonAdapter#toJson org.eclipse.yasson.*#toJson "
     "kotlinx.serialization.json.Json#encode*",
     0},
    {CAUSE_CPU, "reading JSON",
     "*.jackson.databind.Object*#read* com.google.gson.Gson#fromJson com.alibaba.fastjson*.JSON#parse* "
     "com.squareup.moshi.JsonAdapter#fromJson org.eclipse.yasson.*#fromJson "
     "kotlinx.serialization.json.Json#decode*",
     0},
    {CAUSE_CPU, "serializing",
     "java.io.ObjectOutputStream#writeObject java.io.ObjectInputStream#readObject "
     "com.esotericsoftware.kryo*.Kryo#*Object* "
     "com.google.protobuf.AbstractMessageLite#toByte* com.google.protobuf.AbstractParser#parse* "
     "*.MarshallerImpl#marshal "
     "*.UnmarshallerImpl#unmarshal*",
     0},
    {CAUSE_CPU, "logging",
     "ch.qos.logback.classic.Logger#* org.apache.logging.log4j.spi.AbstractLogger#* "
     "org.apache.log4j.Category#* "
     "java.util.logging.Logger#* org.jboss.logmanager.Logger#* java.lang.Throwable#printStackTrace",
     0},
    {CAUSE_CPU, "compressing",
     "java.util.zip.DeflaterOutputStream#* java.util.zip.InflaterInputStream#* java.util.zip.*flater#*flate",
     0},
    {CAUSE_CPU, "matching a regular expression", "java.util.regex.Matcher#* java.util.regex.Pattern#compile",
     0},
    {CAUSE_CPU, "hashing a password", "org.springframework.security.crypto.*PasswordEncoder#*", 0},
    {CAUSE_CPU, "rendering a template",
     "org.thymeleaf.TemplateEngine#process* freemarker.template.Template#process", 0},
    {CAUSE_CPU, "flushing entities", "org.hibernate.event.internal.*FlushEventListener#on*Flush", 0},
    {CAUSE_CPU, "loading classes", "java.lang.ClassLoader#loadClass", 0},
};

static const char *const user_causes[] = {"pool",  "lock", "queue", "io", "remote",
                                          "sleep", "wait", "cpu",   NULL};

static const struct setting rows[] = {
    {SETTING("frames", SETTING_STRINGS, struct activity_settings, frames), .required = true,
     .help = "Methods, as com.example.Licences#borrow. A * stands for any text."},
    {SETTING("cause", SETTING_ENUM, struct activity_settings, cause), .required = true,
     .choices = user_causes,
     .help = "The cause of a wait inside them. With cpu, it is their work that is named."},
    {SETTING("name", SETTING_STRING, struct activity_settings, name), .required = true,
     .help =
         "What is awaited, such as \"a licence\". With cpu, what is done, such as \"resizing an image\"."},
    {0},
};

static bool validate(void *settings, struct arena *arena, struct error *err) {
    struct activity_settings *own = settings;
    for (size_t i = 0; i < own->frames.count; i++) {
        const char *pattern = own->frames.items[i], *hash = strchr(pattern, '#');
        if (!hash || hash == pattern || !hash[1] || strchr(pattern, ' '))
            return error_set(err, ERROR_INPUT,
                             "frames: \"%s\" names no method; write the class, # and the method, as in "
                             "com.example.Licences#borrow",
                             pattern);
    }
    struct buffer text = {0};
    cause_named(slice_of(user_causes[own->cause]), &own->activity.cause);
    buffer_printf(&text, "%s%s", own->activity.cause == CAUSE_CPU ? "" : "waiting for ", own->name);
    buffer_byte(&text, '\0');
    size_t frames_at = text.size;
    for (size_t i = 0; i < own->frames.count; i++) buffer_printf(&text, "%s ", own->frames.items[i]);
    buffer_byte(&text, '\0');
    const char *kept = text.failed ? NULL : (const char *)arena_copy(arena, buffer_slice(&text)).data;
    buffer_free(&text);
    if (!kept) return error_no_memory(err);
    own->activity.text = kept;
    own->activity.frames = kept + frames_at;
    own->activity.flags = ACTIVITY_IS_USERS;
    return true;
}

const struct setting_group activity_setting_group = {rows, sizeof(struct activity_settings), validate};

/* With no method, any will do. */
static bool names(const struct activity *activity, struct slice class_name, const struct slice *method) {
    for (struct slice rest = slice_of(activity->frames); rest.size;) {
        struct slice pattern = slice_split(&rest, ' ');
        if (text_matches(class_name, slice_split(&pattern, '#')) &&
            (!method || text_matches(*method, pattern)))
            return true;
    }
    return false;
}

static const struct activity *find(const struct setting_list *users, struct slice class_name,
                                   const struct slice *method) {
    const struct activity_settings *added = users->items;
    for (size_t i = 0; i < users->count; i++)
        if (names(&added[i].activity, class_name, method)) return &added[i].activity;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (names(&table[i], class_name, method)) return &table[i];
    return NULL;
}

bool activities_name_class(const struct setting_list *users, struct slice class_name) {
    return find(users, class_name, NULL);
}

const struct activity *activity_of_method(const struct setting_list *users, struct slice class_name,
                                          struct slice method) {
    return find(users, class_name, &method);
}
