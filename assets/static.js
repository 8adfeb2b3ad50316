// The component behind layouts/static.py. React escapes all text.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});

  function draw(node) {
    const { createElement, Fragment } = window.React;
    if (Array.isArray(node)) return createElement(Fragment, null, ...node.map(draw));
    if (node === null || typeof node !== "object") return node;
    const inside = node.inside === null ? [] : [draw(node.inside)];
    return createElement(node.tag, node.attributes, ...inside);
  }

  jt.Static = ({ tree }) => draw([tree]);
})();
