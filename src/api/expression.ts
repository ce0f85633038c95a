/** `@{BODY}`, with the body and the closing brace as groups, or `@@{`, which stands for the text `@{`. */
export const EXPRESSION = /@@\{|@\{([^{}]*)(\}?)/g;
