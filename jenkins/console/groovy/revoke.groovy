// Without usage statistics, every token looks unused.
if (type('jenkins.security.apitoken.ApiTokenPropertyConfiguration').get().isUsageStatisticsEnabled()) {
    def tokens = type('hudson.model.User').current().getProperty(type('jenkins.security.ApiTokenProperty'))
    def madeBy = System.currentTimeMillis() - text('age').toLong()
    for (token in tokens.getTokenList()) {
        if (token.name == text('token') && token.useCounter == 0 && token.creationDate.getTime() <= madeBy) {
            tokens.revokeToken(token.uuid)
        }
    }
}
