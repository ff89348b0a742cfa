def clouds = type('jenkins.model.Jenkins').get().clouds
def labels = clouds.isEmpty() ? [] : clouds.get(0).templates.collect { it.label }.findAll { it }
// Groovy 2.4's JSON classes depend on the internals of old JVMs.
def quote = { String label -> '"' + label.toCharArray().collect { '\\' + String.format('u%04x', (int) it) }.join('') + '"' }
value = '[' + labels.collect(quote).join(',') + ']'
