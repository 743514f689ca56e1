function main(root) {
  const kernel = data("kernel");
  const { result } = kernel;
  const host = el("div");
  const device = result.gpu ?? `virtual ${result.arch}`;
  const header = pageHeader("verdict", result.solution, [`for ${result.problem}`, device, `seed ${result.seed}`]);
  header.querySelector("h1").prepend(badge(result.verdict), " ");
  fill(root, header, host);
  showKernel(host, kernel);
}
