# Makes section 3 in directory from the public headers: a page for each "---- Title ----", and an
# alias for each function. The last file is the template of sandbox-cli(7), which goes to stdout.

function prose(text,    done) {
    text = roff(text)
    for (done = ""; match(text, /sbx_[a-z_]+|SBX_[A-Z_]+/); text = substr(text, RSTART + RLENGTH))
        done = done substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART, RLENGTH) "\\fR"
    return done text "\n"
}

function comment_line(line) {
    sub(/^(\/\*| \*\/| \*) */, "", line)
    sub(/ *\*\/$/, "", line)
    if (line == "") return $0 ~ /\*\/$/ ? "" : ".PP\n"
    if (sub(/^- /, "", line)) return ".IP \\(bu 2\n" prose(line)
    return prose(line)
}

function end_page(    file) {
    if (page == "") return
    file = directory "/" page ".3"
    print title(page, 3) "\n.SH NAME\n" roff(page) names " \\- " roff(topic) >file
    print ".SH SYNOPSIS\n.nf\n.B #include <" roff(header) ">\n.PP" >file
    print "cc ... $(pkg\\-config \\-\\-cflags \\-\\-libs libsandbox\\-cli)\n.fi" >file
    sub(/^\.PP\n/, "", body)
    print ".SH DESCRIPTION\n" body ".SH SEE ALSO\n.BR sandbox\\-cli (7)" >file
    print "has the rules for results, errors, ownership and threads." >file
    close(file)
    page = ""
}

function begin_page(text,    note, room, stop) {
    end_page()
    if ((stop = index(text, ". "))) {
        note = ".PP\n" prose(substr(text, stop + 2))
        text = substr(text, 1, stop - 1)
    }
    room = header
    sub(/^sandbox-cli\/?/, "", room)
    sub(/\.h$/, "", room)
    topic = (room == "" || tolower(text) == room "s" ? "" : room ": ") tolower(text)
    page = "sbx-" topic
    gsub(/[^a-z]+/, "-", page)
    pages = pages ".TP\n.BR " roff(page) " (3)\n"
    names = ""
    body = (room == "" ? "" : opening) note
    opening = ""
}

# The declaration on one line.
function flat(code) {
    gsub(/\n */, " ", code)
    sub(/ $/, "", code)
    return code
}

function add_function(code,    name, alias) {
    match(code, /sbx_[a-z0-9_]+\(/)
    name = substr(code, RSTART, RLENGTH - 1)
    if (comment == "") {
        print FILENAME ":" FNR ": " name " has no comment" >"/dev/stderr"
        failed = 1
    }
    body = body ".SS " name "\n.in +4n\n.ti -4n\n\\fI" roff(substr(code, 1, RSTART - 1)) "\\fB" name \
        "\\fI" roff(substr(code, RSTART + RLENGTH - 1)) "\\fR\n.in\n.PP\n" comment
    pages = pages (names == "" ? "" : ",\n") name
    names = names ",\n" name
    alias = directory "/" name ".3"
    print ".so man3/" page ".3" >alias
    close(alias)
    after_function = 1
}

# A comment inside a type goes below its member, where it can wrap.
function add_type(code,    lines, count, i, line, note, open) {
    body = body (after_function && names != "" ? ".SS Types\n" : ".PP\n")
    count = split(code, lines, "\n")
    for (i = 1; i < count; i++) {
        line = lines[i]
        if (open || match(line, /\/\*/)) {
            note = note substr(line, open ? index(line, "*") + 1 : RSTART + 2)
            line = open ? "" : substr(line, 1, RSTART - 1)
            open = note !~ /\*\//
            if (match(note, /\*\/ /)) line = line substr(note, RSTART + 3)
        }
        if (line !~ /[^ ]/) continue
        sub(/ +$/, "", line)
        body = body ".in +" (line ~ /^ / ? 4 : 0) "n\n"
        sub(/^ +/, "", line)
        body = body "\\fB" roff(line) "\\fR\n.in\n"
        sub(/^ +/, "", note)
        sub(/ *\*\/.*/, "", note)
        if (note != "") body = body ".in +8n\n" prose(note) ".in\n"
        note = ""
    }
    body = body comment
    after_function = 0
}

FNR == 1 {
    end_page()
    header = FILENAME
    sub(/.*include\//, "", header)
}
FILENAME !~ /\.h$/ {
    if ($0 == "@TITLE@") print title("sandbox-cli", 7)
    else if ($0 == "@RULES@") printf "%s", rules
    else if ($0 == "@PAGES@") print substr(replace(pages, ".TP\n", "\n.TP\n"), 2)
    else print
    next
}
/SPDX-License-Identifier/ { next }
/^\/\* ---- .* ---- \*\/$/ { begin_page(substr($0, 9, length($0) - 16)); next }
code == "" && /^(\/\*| \*)/ { comment = comment comment_line($0); next }
/^#ifndef/ {
    opening = comment
    if (rules == "") rules = substr(comment, index(comment, ".PP\n"))
    comment = ""
}
/^#pragma GCC visibility pop/ { end_page() }
page == "" { next }
code == "" && $0 == "" {
    if (comment != "") body = body ".PP\n" comment
    comment = ""
    next
}
{ code = code $0 "\n" }
/^#define/ || (code ~ /[{]/ ? /[}];$/ : /;$/) {
    if (code ~ /^(typedef|#define)|[{]/ || code !~ /\(/) add_type(code)
    else add_function(flat(code))
    code = comment = ""
}
END { exit failed }
