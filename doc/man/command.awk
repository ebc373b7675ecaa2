# Makes sandbox-cli(1) from the output of `sandbox-cli __tables` and then a template.
BEGIN { FS = "\t" }

function add(line) {
    tables = tables line "\n"
}

NR != FNR {
    if ($0 == "@TITLE@") print title("sandbox-cli", 1)
    else if ($0 == "@TABLES@") printf "%s", tables
    else print
    next
}
$1 == "section" { add(".SH " $2) }
$1 == "verb" {
    sub(/^ /, "", $3)
    add(".SS " $2 "\n\\fBsandbox\\-cli " $2 "\\fR " roff($3) "\n.PP\n" roff($4))
    if ($5 != "") add(roff($5))
}
$1 == "spec" { add(".PP\nIt also takes the options under \\fBSPEC\\fR.") }
$1 == "group" && $2 != "" && $2 != "Options" { add(".PP\n" roff($2) ":") }
$1 == "option" {
    add(".TP\n" ($3 == "" ? "" : "\\fB\\-" $3 "\\fR, ") "\\fB" roff("--" $2) "\\fR" \
        ($4 == "" ? "" : " \\fI" roff($4) "\\fR") "\n" roff($5))
}
