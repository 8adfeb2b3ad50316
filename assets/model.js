// On the model page, a click makes a point the what-if setting.
(function () {
  "use strict";
  const jt = (window.jouletrace = window.jouletrace || {});
  jt.plotScripts = jt.plotScripts || {};

  jt.plotScripts.model = {
    plotly_click(plot, event) {
      const setting = event.points[0].customdata;
      if (!setting) return;
      jt.change({ at_itr_us: setting[0], at_dvfs_ghz: setting[1] });
      if (!plot.closest("[data-figure=front]")) jt.toast("Predictions now shows this setting.");
    },
  };
})();
