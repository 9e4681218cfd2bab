// require.js finds anywidget among the book's own scripts.
require.config({ baseUrl: new URL("vendor/", document.currentScript.src).href });
