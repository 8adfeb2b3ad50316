// On the model page, a click makes a point the what-if setting, and Enter sets a slider.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  jt.plotScripts = jt.plotScripts || {};

  jt.plotScripts.model = {
    plotly_click(plot, event) {
      const setting = event.points[0].customdata;
      if (!setting) return;
      jt.change({ at_itr_us: setting[0], at_dvfs_ghz: setting[1] });
      if (plot.closest(".follows")) jt.toast("The what-if setting is now this one.");
    },
  };

  // Dash takes the number beside a slider only when it loses focus. Other fields take Enter.
  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Enter" || !target.matches?.(".control.slider input[type=number]")) return;
    target.blur();
    target.focus();
  });
})();
