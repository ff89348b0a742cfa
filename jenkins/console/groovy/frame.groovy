def bytes = { String name -> Base64.getUrlDecoder().decode(fields[name].join('')) }
def text = { String name -> new String(bytes(name), 'UTF-8') }
// Plugin classes are loaded by name, so that this script compiles, and reports, without them.
def loader = getClass().getClassLoader()
def type = { String name -> loader.loadClass(name) }
def printed = new StringWriter()
def value = ''
def verdict = ''
try {
    def mounted = new TreeMap()
    if (fields.containsKey('digest')) {
        // Names that start with two dots are the kubelet's own.
        for (file in new File(text('secretsPath')).listFiles()) {
            if (file.isFile() && !file.getName().startsWith('..')) {
                mounted.put(file.getName(), file.getBytes())
            }
        }
        def mac = javax.crypto.Mac.getInstance('HmacSHA256')
        mac.init(new javax.crypto.spec.SecretKeySpec(('settle:' + text('key')).getBytes('UTF-8'), 'HmacSHA256'))
        for (entry in mounted.entrySet()) {
            for (part in [entry.getKey().getBytes('UTF-8'), entry.getValue()]) {
                mac.update(java.nio.ByteBuffer.allocate(8).putLong((long) part.length).array())
                mac.update((byte[]) part)
            }
        }
        if (mac.doFinal().encodeHex().toString() != text('digest')) {
            verdict = ' unmounted'
        }
    }
    if (verdict == '') {
WORK
    }
} catch (Throwable thrown) {
    verdict = ' failed'
    def frames = thrown.getStackTrace().findAll { it.getFileName() == 'UserScript.groovy' && it.getLineNumber() > 0 }
    def line = frames ? frames[0].getLineNumber() : 0
    if (!frames && thrown instanceof org.codehaus.groovy.control.MultipleCompilationErrorsException) {
        line = thrown.getErrorCollector().getSyntaxError(0)?.getLine() ?: 0
    }
    value = thrown.getClass().getName() + ' ' + Math.max(line, 0)
    // A whole stack trace, mostly Jenkins' own frames, would push the message out of the bounded output.
    printed.write(thrown.toString() + '\n')
    frames.take(10).each { printed.write('\tat line ' + it.getLineNumber() + '\n') }
    def cause = thrown.getCause()
    for (int depth = 0; cause != null && depth < 5; depth++) {
        printed.write('Caused by: ' + cause.toString() + '\n')
        cause = cause.getCause()
    }
}
out.print(printed.toString() + '\n' + value + '\n' + marker + verdict + '\n')
null
