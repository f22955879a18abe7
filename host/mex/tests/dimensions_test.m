% Compares gpuArray's reductions, scans, sorts, products and filters with Octave's own.

%!shared arrays
%! rand ("seed", 1);
%! holes = [3, NaN, 1, NaN; NaN, NaN, 1, -Inf; 3, NaN, 0, 2];
%! arrays = {5, rand(1, 7), rand(7, 1), single(rand (3, 4)), rand(2, 3, 4), rand(1, 1, 3), holes, ...
%!           single(holes), rand(4, 3) > 0.5, [], zeros(0, 3), zeros(3, 0, "single"), zeros(1, 0)};

%!test
%! for A = arrays
%!   for f = {@sum, @prod, @mean, @any, @cumsum, @cumprod}
%!     agree (f{1}, A, 8);
%!     for dim = 1:4
%!       agree (@(x) f{1} (x, dim), A, 8);
%!     end
%!   end
%! end

% Octave's `all` takes NaN for true, except along short rows.
%!test
%! for A = arrays
%!   agree (@all, A);
%!   for dim = 1:4
%!     agree (@(x) all (x > 0.2, dim), A);
%!   end
%! end

%!test
%! for A = arrays(1:9)
%!   for f = {@std, @var}
%!     agree (f{1}, A, 16);
%!     agree (@(x) f{1} (x, 1), A, 16);
%!     for dim = 1:ndims (A{1})
%!       agree (@(x) f{1} (x, [], dim), A, 16);
%!     end
%!   end
%! end
%! agree (@std, {zeros(0, 3)});
%! agree (@(x) std (x, 0, 3), {magic(3)});

%!test
%! for A = arrays
%!   for f = {@min, @max}
%!     agree (f{1}, A, 0, [], 2);
%!     for dim = 1:4
%!       agree (@(x) f{1} (x, [], dim), A, 0, [], 2);
%!     end
%!   end
%!   agree (@(x) max (x > 0.5, [], 2), A);
%!   agree (@sort, A, 0, [], 2);
%!   agree (@(x) sort (x, "descend"), A, 0, [], 2);
%!   for dim = 1:ndims (A{1})
%!     agree (@(x) sort (x, dim), A, 0, [], 2);
%!     agree (@(x) sort (x, dim, "descend"), A, 0, [], 2);
%!   end
%! end

% Pending chains and views as inputs.
%!test
%! for f = {@sum, @max, @cumsum, @sort, @std}
%!   agree (@(x) f{1} (abs (x - 0.5)), {rand(40, 30)}, 64);
%!   agree (@(x) f{1} (x(end:-2:1, 2:end)'), {rand(40, 30)}, 64);
%! end

%!test
%! G = gpuArray (magic (4));
%! assert (nthargout (1:3, @gather, sum (G, "all"), max (G, [], "all"), var (G, 1, "all")),
%!         {136, 16, 21.25});
%! assert (gather (sum (G, 1e30)), magic (4));
%! raises ("warpkit:dim", "sum (G, 0)", "mean (G, 1.5)", "max (G, [], -1)", "sort (G, NaN)",
%!         "cumsum (G, Inf)", "sum (G, [])");
%! raises ("warpkit:gather", "sum (G, 'native')", "mean (G, 'g')", "sum (G, [1, 2])",
%!         "std (G, [1, 2, 3, 4])", "cumsum (G, 'all')", "sum (magic (4), G(1))");
%! raises ("warpkit:usage", "sort (G, 'up')", "[m, i] = max (G, G)", "max (G, 1, 2)");

%!test
%! for sides = {[3, 4, 5], [1, 4, 1], [4, 1, 3], [3, 4, 1], [1, 4, 3], [3, 0, 2], [0, 3, 2], [33, 17, 40]}
%!   [m, k, n] = num2cell (sides{1}){:};
%!   agree (@mtimes, {rand(m, k), rand(k, n)}, 32);
%!   agree (@(a, b) a' * b, {rand(k, m, "single"), rand(k, n)}, 32);
%!   agree (@(a, b) a * b.', {rand(m, k) > 0.5, rand(n, k, "single")}, 32);
%! end
%! agree (@mtimes, {true(2), true(2)});
%! G = gpuArray (ones (2, 3));
%! raises ("Octave:nonconformant-args", "G * G", "ones (2, 2, 2) * G");

%!test
%! for image = {rand(7, 9), rand(1, 6, "single"), rand(2, 2) > 0.3, zeros(0, 3)}
%!   for taps = {2, rand(3), rand(2, 4), rand(1, 5, "single"), rand(10, 3), []}
%!     agree (@conv2, [image, taps], 32);
%!     for shape = {"same", "valid"}
%!       agree (@(a, b) conv2 (a, b, shape{1}), [image, taps], 32);
%!     end
%!     agree (@filter2, [taps, image], 32);
%!   end
%! end
%! agree (@(b, x) filter2 (b, x, "full"), {rand(2, 3), rand(5)}, 32);
%! agree (@(x) conv2 ([1, 2], [1; 2; 3], x, "same"), {magic(5)});
%! % The larger array is the image, wherever it is, and so may have a NaN.
%! agree (@(a, b) conv2 (a, b, "same"), {[1, NaN, 3, 4, 5], [1, 2]});
%! agree (@conv2, {[1, 2], [1, NaN, 3, 4, 5]});
%! raises ("warpkit:gather", "conv2 (gpuArray (magic (3)), [1, NaN])");

%!test
%! for A = {single(rand (5, 7)), rand(2, 3, 4), 5, ones(3, 1), [], zeros(0, 3)}
%!   agree (@gpuNormalize, A, 8, 1, 3);
%!   for dim = 1:4
%!     agree (@(x) gpuNormalize (x, dim), A, 8, 1, 3);
%!   end
%! end
%! G = gpuArray (magic (3));
%! raises ("warpkit:dim", "gpuNormalize (G, 0)", "gpuNormalize (G, 1:2)", "gpuNormalize (G, 'all')");

% The manual's program, with a smaller matrix.
%!test
%! A = single(rand(100, 100));  G = gpuArray(A);
%! B = gpuNormalize(G);  C = (G - mean(G(:))) / std(G(:));
%! P = gather(sum(exp(-G .^ 2) * G', 2));
%! wide = double (A);
%! assert (gather (B), single ((wide - mean (wide(:))) / std (wide(:))), 1e-6);
%! assert (gather (C), gather (B), 1e-6);
%! assert (P, single (sum (exp (-wide .^ 2) * wide', 2)), -1e-6);
