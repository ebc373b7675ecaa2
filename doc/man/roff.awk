# What the generators of manual pages share. Set version and date.

# Backslashes in the replacement of gsub() differ between awks.
function replace(text, from, to,    done, at) {
    for (done = ""; (at = index(text, from)); text = substr(text, at + length(from)))
        done = done substr(text, 1, at - 1) to
    return done text
}

function roff(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    text = replace(replace(text, "~", "\\(ti"), "^", "\\(ha")
    return (text ~ /^\./ ? "\\&" : "") text
}

# Names are never hyphenated, and so lines are not justified.
function title(name, section) {
    return ".TH " toupper(name) " " section " " date " \"libsandbox-cli " version "\"\n.nh\n.ad l"
}
