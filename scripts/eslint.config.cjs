// ESLint's rules for the JavaScript templates and examples; `lint-guests` passes this file.

module.exports = [
  require("@eslint/js").configs.recommended,
  // tsc knows the globals of the sandbox, and reports unknown names.
  { rules: { "no-undef": "off" } },
];
