def source = type('io.jenkins.plugins.casc.yaml.YamlSource').of(new ByteArrayInputStream(bytes('yaml')))
type('io.jenkins.plugins.casc.ConfigurationAsCode').get().configureWith(source)
