mkdir src
echo 'export const login = () => true;' > src/auth.ts
echo '{"scripts": {"test": "vitest"}}' > package.json
cat > AGENTS.md <<'END'
# Working in the shop

Never run `npm install`.

The code for logging in is in `src/auth.ts`.

Run `npm run e2e` before you push.
END
git add .
git commit -q -m "Set up the shop"
git mv src/auth.ts src/login.ts
git commit -q -m "Rename the login module"
