<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tideline</groupId>
  <artifactId>test-flink</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties><flink>2.2.1</flink></properties>
  <dependencies>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-json</artifactId><version>${flink}</version></dependency>
    <dependency><groupId>org.apache.flink</groupId><artifactId>flink-table-common</artifactId><version>${flink}</version></dependency>
  </dependencies>
</project>
