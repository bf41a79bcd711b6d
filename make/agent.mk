.PHONY: agent-test agent-lint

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

agent-lint: | packages
	@$(AGENT_MAVEN) compile
