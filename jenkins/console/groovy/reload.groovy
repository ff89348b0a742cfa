type('jenkins.model.Jenkins').get().reload()
