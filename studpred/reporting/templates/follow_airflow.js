// Within Airflow's frame, take the light or dark scheme that was chosen there.
if (window.frameElement) {
  const outer = parent.document.documentElement;
  const follow = () => { document.documentElement.style.colorScheme = outer.style.colorScheme; };
  new MutationObserver(follow).observe(outer, { attributes: true });
  follow();
}
