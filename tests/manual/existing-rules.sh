mkdir -p .cursor/rules ~/vault
printf -- '---\nglobs: src/**/*.ts\n---\nValidate each request with zod.\n' > .cursor/rules/api.mdc
echo "Write British English." > .cursorrules
echo "My laptop needs the arm64 images." > ~/vault/laptop.md
