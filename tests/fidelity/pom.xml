<!-- The producers that only `make fidelity` runs. deploy/install-deps copies each profile's jars into its own folder. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tideline</groupId>
  <artifactId>test-fidelity</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <profiles>
    <profile>
      <id>mysql</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mysql</artifactId><version>3.7.1.Final</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>mariadb</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mariadb</artifactId><version>3.6.1.Final</version></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>mongodb</id>
      <dependencies>
        <dependency><groupId>io.debezium</groupId><artifactId>debezium-connector-mongodb</artifactId><version>3.6.1.Final</version></dependency>
      </dependencies>
    </profile>
    <!-- Debezium 3.6 does not start in a later Kafka Connect. -->
    <profile>
      <id>connect</id>
      <dependencies>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-runtime</artifactId><version>4.1.2</version></dependency>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>connect-json</artifactId><version>4.1.2</version></dependency>
        <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId><version>2.25.5</version></dependency>
      </dependencies>
    </profile>
    <!-- Maxwell's own Kafka client is too old for a Kafka 4 broker. -->
    <profile>
      <id>maxwell</id>
      <dependencies>
        <dependency><groupId>com.zendesk</groupId><artifactId>maxwell</artifactId><version>1.22.6</version></dependency>
        <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>3.9.2</version></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
