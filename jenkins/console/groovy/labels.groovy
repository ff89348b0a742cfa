def clouds = type('jenkins.model.Jenkins').get().clouds
// A Kubernetes cloud leaves the templates that are made dynamically out of getTemplates. Other clouds have only that.
def templates = { cloud -> cloud.respondsTo('getAllTemplates') ? cloud.getAllTemplates() : cloud.templates }
def labels = clouds.isEmpty() ? [] : templates(clouds.get(0)).collect { it.label }.findAll { it }
// Groovy 2.4's JSON classes depend on the internals of old JVMs.
def quote = { String label -> '"' + label.toCharArray().collect { '\\' + String.format('u%04x', (int) it) }.join('') + '"' }
value = '[' + labels.collect(quote).join(',') + ']'
