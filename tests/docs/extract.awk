# Writes the examples of one page into directory: all shell ones into page.sh, a C program into
# program-LINE.c and other C into fragment-LINE.c. doc/contributing.md has the convention.

function begin(language) {
    if (language == "sh") file = directory "/page.sh"
    else if (language == "c") file = "c"
    else file = "none"
    if (not_run && language == "sh") file = "none"
    first = FNR
    functions = statements = ""
}

function end_c(    name) {
    name = directory "/" (whole ~ /int main\(/ && !not_run ? "program-" : "fragment-") first ".c"
    if (whole ~ /int main\(/) printf "%s", whole >name
    else printf "#include \"context.h\"\n%svoid example(void)\n{\n%s}\n", functions, statements >name
    close(name)
}

file == "" && /^```/ { begin(substr($0, 4)); whole = ""; next }
file == "" {
    if (NF) not_run = /^<!-- not run: .+ -->$/
    next
}
/^```/ {
    if (file == "c") end_c()
    file = not_run = ""
    next
}
file == "c" {
    whole = whole $0 "\n"
    if (/^static .*\)$/) in_function = 1
    if (in_function) functions = functions $0 "\n"
    else statements = statements $0 "\n"
    if (/^[}]$/) in_function = 0
    next
}
file != "none" { print >file }
