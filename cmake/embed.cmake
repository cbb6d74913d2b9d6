# Writes the C file OUTPUT, which holds the names and texts of FILES as NAME_names and NAME_texts.
foreach(name ${FILES})
  file(READ ${name} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "(const char[]){${bytes}0},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE ${OUTPUT} "const char *const ${NAME}_names[] = {\n${names}};
const char *const ${NAME}_texts[] = {\n${texts}};
const int ${NAME}_file_count = ${count};\n")
