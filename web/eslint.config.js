// What ESLint demands of the page, its build script and the tests' driver.
import js from "@eslint/js";
import ts from "typescript-eslint";

// Users name jobs and threads, so nothing may turn text into markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({
  property,
  message: "Make elements with h(), which keeps text as text.",
}));

export default ts.config(
  { ignores: ["prebuilt"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-restricted-properties": ["error", ...markup] } },
  {
    files: ["src/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    },
  },
);
