.PHONY: agent-test agent-test-all agent-lint agent-install

TEST_STAGES += agent-test
LINT_STAGES += agent-lint

# Maven's own JVM is short-lived, and starts sooner without the optimising compiler.
AGENT_MAVEN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC $$MAVEN_OPTS" mvn -q -B -f agent/pom.xml
AGENT_SOURCES := agent/pom.xml $(shell find agent/src/main -type f)

build/profgate-agent.jar: $(AGENT_SOURCES)
	$(AGENT_MAVEN) -Dmaven.test.skip package
	@mkdir -p build
	@cp agent/target/profgate-agent.jar $@.new && mv $@.new $@

agent-test: | packages
	@rm -rf agent/target/surefire-reports && mkdir -p $(RESULTS)
	@$(AGENT_MAVEN) test; status=$$?; cp agent/target/surefire-reports/*.xml $(RESULTS); exit $$status

# Every JDK with both engines, and the long lifecycle tests.
agent-test-all: all build/shop.jar venv
	@$(PYTEST) -q tests/integration/agent -m ''

# Only a real JDK 8 can tell that the agent needs nothing newer. It cannot read Spring's classes.
agent-lint: build/profgate-agent.jar
	@scripts/setup jdk 8
	@$(AGENT_MAVEN) checkstyle:check dependency:build-classpath \
		-Dmdep.includeScope=compile -Dmdep.outputFile=target/classpath
	@rm -rf agent/target/java8 && mkdir agent/target/java8
	@$(PROFGATE_CACHE)/jdk-8/bin/javac -encoding UTF-8 -Xlint:all,-try,-classfile -Werror -d agent/target/java8 \
		-cp "$$(cat agent/target/classpath)" $(filter-out %AutoConfiguration.java,$(filter %.java,$(AGENT_SOURCES)))

# Into the local Maven repository, with sources and Javadoc.
agent-install: | packages
	$(AGENT_MAVEN) -Dmaven.test.skip -Prelease install
