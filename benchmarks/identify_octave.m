% The free run of Octave's subspace methods, each at its best order, for docs/benchmarks-identify.md.
%   octave benchmarks/identify_octave.m FIT.csv TEST.csv OUTPUTS
% Each file has one header row, then the outputs and then the inputs.
pkg load control
warning off
args = argv();
p = str2double(args{3});
fitted = dlmread(args{1}, ",", 1, 0);
tested = dlmread(args{2}, ",", 1, 0) - mean(fitted);
fitted -= mean(fitted);
y = tested(:, 1:p);
u = tested(:, p+1:end);
warm_up = min(50, floor(rows(y) / 10));

for method = {"moen4", "n4sid"}
  best = inf(1, p);
  best_order = 0;
  seconds = 0;
  for order = 1:10
    try
      start = cputime;
      plant = feval(method{1}, iddata(fitted(:, 1:p), fitted(:, p+1:end), 1), order);
      seconds += cputime - start;
      % The state is set by least squares on the warm-up rows, which are then left out of the error.
      [A, ~, C] = ssdata(plant);
      seen = cell2mat(arrayfun(@(k) C * A^k, (0:warm_up-1)', "UniformOutput", false));
      missed = (y(1:warm_up, :) - lsim(plant, u(1:warm_up, :)))';
      errors = y - lsim(plant, u, [], seen \ missed(:));
      rmse = sqrt(mean(errors(warm_up+1:end, :) .^ 2));
      if norm(rmse) < norm(best)
        best = rmse;
        best_order = order;
      end
    end
  end
  printf("%s: order %d, free run %s, %.2f s for all orders\n", method{1}, best_order, mat2str(best, 4), seconds);
end
