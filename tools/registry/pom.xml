<!-- Names the schema registry that the tests run. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tickgate</groupId>
  <artifactId>schema-registry</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <artifact>io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all</artifact>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
